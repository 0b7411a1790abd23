# @package _global_
# The protocol of Mujkanovic et al., for comparison with their RAUC: test nodes are present in training; five splits.
defaults:
  - override /split: random
  - override /attack: suite
name: audit_transductive
threat: evasion
repeats: 1
baselines: false
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - split.seed=15,16,17,18,19 attack.risk=false attack.rate=0.15,0.1,0.05,0.02,0
    references:
      - defense=none model=gcn
      - defense=none model=mlp attack.rate=0
