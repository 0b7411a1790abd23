# @package _global_
# mend beside the other defenses, under four transferred attacks at 25%, on three random splits.
name: mend_table
repeats: 1
baselines: false
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora,citeseer,photo split=random split.seed=15,16,17 attack=metattack,pgd,prbcd,dice attack.rate=0,0.25
      - - model=gcn defense=none,jaccard,talos,garnet,mend
        - model=gnnguard,grand defense=none
        - model=softmedian defense=gdc
        - model=mlp defense=none attack.rate=0
