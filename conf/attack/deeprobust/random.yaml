# @package attack
# DeepRobust's Random. Needs the deeprobust extra.
_target_: graphward.attacks.DeepRobustAttack
rate: 0.05
seed: 0
method: Random
options: {}
attack_options: {type: flip}
adaptive: false  # it cannot adapt to a defense
