# Metattack: poisoning by the exact meta-gradient.
_target_: graphward.attacks.Metattack
rate: 0.05
seed: 0
train_weight: 0.0  # 0 is Meta-Self, 1 is Meta-Train
flips_per_gradient: auto  # 1, the published attack, up to 4,000 nodes; beyond, one for every 2,000 edges
degree_test: false  # allow only flips that keep the degree distribution
hidden: 16
steps: 100
lr: 0.1
momentum: 0.9
rescale_features: true  # keeps inner training stable on any feature scale
adaptive: false  # true: through the purifier's stand-in
local_budget: null  # or the share of its degree that the flips at one node may reach
