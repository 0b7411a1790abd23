# A stratified random split of the labelled nodes.
_target_: graphward.datasets.splits.random_split
seed: 15
train: 0.1
val: 0.1
