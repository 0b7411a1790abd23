# @package model.training.adversary
# A short attack on the features of the nodes that are trained on.
attack:
  _target_: graphward.attacks.FeaturePGD
  epochs: 3
constraint:
  _target_: graphward.threats.Budget
  bits: 3
  radius: 0.1
  columns: null
