# @package _global_
# Figure 2 of the Talos paper: Jaccard with and without second-order neighbours.
name: talos_second_order
tolerance: 0  # as in the paper, settings are chosen for validation score alone
repeats: 10
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=citeseer attack=metattack attack.surrogate=talos attack.hidden=64 attack.rate=0,0.05,0.1,0.15,0.2,0.25 defense=none,jaccard,jaccard2
