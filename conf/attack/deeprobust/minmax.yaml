# @package attack
# DeepRobust's MinMax. Needs the deeprobust extra.
_target_: graphward.attacks.DeepRobustAttack
rate: 0.05
seed: 0
method: MinMax
options: {loss_type: CE}
attack_options: {}
adaptive: false  # it cannot adapt to a defense
