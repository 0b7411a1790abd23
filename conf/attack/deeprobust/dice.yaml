# @package attack
# DeepRobust's DICE. Needs the deeprobust extra.
_target_: graphward.attacks.DeepRobustAttack
rate: 0.05
seed: 0
method: DICE
options: {}
attack_options: {}
adaptive: false  # it cannot adapt to a defense
