# @package _global_
# Talos's two settings against the rate of the published Metattack on Cora, beside an undefended GCN.
name: talos_alpha
repeats: 3
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora attack=published attack.rate=0,0.05,0.15,0.25
      - - defense=none
        - defense=talos defense.alpha=0.1,0.3,0.5,0.9 defense.edges_removed=0.1,0.2,0.4,0.6
