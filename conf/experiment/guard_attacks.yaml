# @package _global_
# The GUARD paper's main experiment: its victims, attacks and patches, on 1,000 targets of Cora and Pubmed.
name: guard_attacks
repeats: 5
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - attack=sga,fga,ig attack.targets=1000 model=gcn,sgc,mediangcn,robustgcn,elastic
      - defense=guard,guard_degree,guard_random
      - - dataset=cora defense.k=200
        - dataset=pubmed defense.k=500
