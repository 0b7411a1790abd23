# Squirrel, as filtered by Platonov et al.: links among 2,223 Wikipedia pages. Heterophilous.
_target_: graphward.datasets.named.load_named
name: squirrel
root: ${paths.data}
largest_component: true
split_column: null  # which of the ten official splits, from 0; null is the first
