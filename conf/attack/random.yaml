# Flips pairs drawn uniformly.
_target_: graphward.attacks.Random
rate: 0.25
seed: 0
adaptive: false  # it cannot adapt to a defense
