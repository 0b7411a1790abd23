# @package model.training.adversary
# A short GR-BCD, sized for a CPU.
attack:
  _target_: graphward.attacks.GRBCD
  epochs: 4
  block_size: 30000
constraint:
  _target_: graphward.threats.Budget
  rate: 0.5
  rate_of: test_edges  # those of the nodes under attack
  local: null
