# SGA: gradients on the target's neighbourhood.
_target_: graphward.attacks.SGA
targets: 100  # a count of random test nodes, a list of nodes, or margin
flips_per_target: degree  # or a count
labels: ground_truth  # or predicted, which keeps test labels from the attacker
adaptive: false  # true: the attacker knows the patch, the filter and the model's answers
seed: 0
direct: true  # false flips only the neighbours' edges
local_budget: null  # or the share of its degree that the flips at one node may reach
