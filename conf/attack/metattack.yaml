# Metattack: poisoning by the exact meta-gradient.
_target_: graphward.attacks.Metattack
rate: 0.05
seed: 0
train_weight: 0.0  # 0 is Meta-Self, 1 is Meta-Train
flips_per_gradient: auto  # 1, the published attack, up to 4,000 nodes; beyond, one for every 2,000 edges
flips_per_node: 1  # the most flips at one node that one gradient may give; null sets no limit
degree_test: false  # allow only flips that keep the degree distribution
surrogate: default  # guesses the unknown labels; or talos, the Talos paper's
hidden: 16  # of the inner training, as are the next three
steps: 100
lr: 0.1
momentum: 0.9
rescale_features: true  # keeps inner training stable on any feature scale
adaptive: false  # true: through the purifier's stand-in
local_budget: null  # or the share of its degree that the flips at one node may reach
