# The audit's split: a tenth each for training, validation and test, and the rest present but unlabelled.
_target_: graphward.datasets.splits.inductive_split
seed: 15
train: 0.1
val: 0.1
test: 0.1
