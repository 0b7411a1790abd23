# IG-FGSM: integrated gradients in the target's row.
_target_: graphward.attacks.IG
targets: 100  # a count of random test nodes, a list of nodes, or margin
flips_per_target: degree  # or a count
labels: ground_truth  # or predicted, which keeps test labels from the attacker
adaptive: false  # true: the attacker knows the patch, the filter and the model's answers
seed: 0
steps: 20
local_budget: null  # or the share of its degree that the flips at one node may reach
