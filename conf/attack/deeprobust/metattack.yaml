# @package attack
# DeepRobust's Metattack. Needs the deeprobust extra.
_target_: graphward.attacks.DeepRobustAttack
rate: 0.05
seed: 0
method: Metattack
options: {lambda_: 0}
attack_options: {ll_constraint: false}
adaptive: false  # it cannot adapt to a defense
