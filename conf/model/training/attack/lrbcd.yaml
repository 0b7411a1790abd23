# @package model.training.adversary
# A short LR-BCD, sized for a CPU. The paper has 20 epochs on blocks of 1,000,000.
attack:
  _target_: graphward.attacks.LRBCD
  epochs: 5
  resampling_epochs: 5
  block_size: 30000
  draws: 0
  loss: tanh_margin
constraint:
  _target_: graphward.threats.Budget
  rate: 0.2
  rate_of: test_edges  # those of the nodes under attack
  local: 0.5
