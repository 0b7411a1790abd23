# FGA: the largest gradient in the target's row, again and again.
_target_: graphward.attacks.FGA
targets: 100  # a count of random test nodes, a list of nodes, or margin
flips_per_target: degree  # or a count
labels: ground_truth  # or predicted, which keeps test labels from the attacker
adaptive: false  # true: the attacker knows the patch, the filter and the model's answers
seed: 0
local_budget: null  # or the share of its degree that the flips at one node may reach
