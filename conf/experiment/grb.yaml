# @package _global_
# GRB's protocol: transferred injection after training without the test nodes. See docs/guides/features-and-injection.md.
defaults:
  - override /dataset: grb_cora
  - override /attack: agia
  - override /defense: none
name: grb
threat: evasion
inductive: true
baselines: false
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - attack.edges_each=20 attack.bounds=matrix
      - - attack=injection_pgd,tdgia,agia attack.injected=60
        - attack=agia attack.injected=0
