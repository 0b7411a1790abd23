# Tolokers: 11,758 crowd workers who shared tasks, a fifth of them banned. Heterophilous.
_target_: graphward.datasets.named.load_named
name: tolokers
root: ${paths.data}
largest_component: true
split_column: null  # which of the ten official splits, from 0; null is the first
