# @package model.training.adversary
# A short PGD, for model=gcn alone.
attack:
  _target_: graphward.attacks.PGD
  epochs: 5
constraint:
  _target_: graphward.threats.Budget
  rate: 0.2
  rate_of: test_edges  # those of the nodes under attack
  local: null
