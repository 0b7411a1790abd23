# Minesweeper: a grid of 10,000 cells, a fifth of them mines. Heterophilous.
_target_: graphward.datasets.named.load_named
name: minesweeper
root: ${paths.data}
largest_component: true
split_column: null  # which of the ten official splits, from 0; null is the first
