# Projected gradient ascent over all pairs, against a GCN.
_target_: graphward.attacks.PGD
rate: 0.05
seed: 0
nodes: test  # test, train, unlabelled or all
labels: predicted  # or ground_truth, which reads test labels
loss: probability_margin  # or cross_entropy, masked_cross_entropy, cw, tanh_margin
temperature: auto  # 2 on a surrogate, which transfers better; 1 on the victim itself
epochs: 200
lr: 0.2  # times the budget
support: 20  # non-zero entries kept, for each flip of the budget
surrogate: default  # the GCN that the attacker trains; or talos, the Talos paper's
adaptive: false  # it cannot adapt to a defense
local_budget: null  # or the share of its degree that the flips at one node may reach
source_class: null  # only nodes of this class count
target_class: null  # a node counts only once it is predicted as this class
