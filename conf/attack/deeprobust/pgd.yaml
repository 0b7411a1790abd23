# @package attack
# DeepRobust's PGDAttack. Needs the deeprobust extra.
_target_: graphward.attacks.DeepRobustAttack
rate: 0.05
seed: 0
method: PGDAttack
options: {loss_type: CE}
attack_options: {epochs: 200}
adaptive: false  # it cannot adapt to a defense
