# Projected ascent on random blocks of pairs. Linear in the edges.
_target_: graphward.attacks.PRBCD
rate: 0.05
adaptive: false  # true: made against the defended model itself
seed: 0
nodes: test  # test, train, unlabelled or all
labels: predicted  # or ground_truth, which reads test labels
loss: probability_margin  # or cross_entropy, masked_cross_entropy, cw, tanh_margin
temperature: auto  # 2 on a surrogate, which transfers better; 1 on the victim itself
epochs: 125
resampling_epochs: 100
block_size: auto
lr: 1500.0  # times the budget, over the nodes
local_budget: null  # or the share of its degree that the flips at one node may reach
source_class: null  # only nodes of this class count
target_class: null  # a node counts only once it is predicted as this class
