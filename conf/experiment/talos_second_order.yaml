# @package _global_
# Figure 2 of the Talos paper: Jaccard with and without second-order neighbours.
name: talos_second_order
repeats: 10
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=citeseer attack=metattack attack.rate=0,0.05,0.1,0.15,0.2,0.25 defense=none,jaccard,jaccard2
