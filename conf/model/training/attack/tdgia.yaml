# @package model.training.adversary
# A short injection beside the nodes that are trained on.
attack:
  _target_: graphward.attacks.TDGIA
  epochs: 4
constraint:
  _target_: graphward.threats.Budget
  injected: 60
  edges_each: 20
