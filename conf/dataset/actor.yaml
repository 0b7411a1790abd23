# Actor: 7,600 actors who appear on the same Wikipedia pages. Heterophilous.
_target_: graphward.datasets.named.load_named
name: actor
root: ${paths.data}
largest_component: true
split_column: null  # which of the ten official splits, from 0; null is the first
