# Nettack on the structure: exact margins for every flip.
_target_: graphward.attacks.Nettack
targets: 100  # a count of random test nodes, a list of nodes, or margin
flips_per_target: degree  # or a count
labels: ground_truth  # or predicted, which keeps test labels from the attacker
adaptive: false  # true: the attacker knows the patch, the filter and the model's answers
seed: 0
influencers: 0  # above 0, flips only the edges of that many neighbours
degree_test: true
local_budget: null  # or the share of its degree that the flips at one node may reach
