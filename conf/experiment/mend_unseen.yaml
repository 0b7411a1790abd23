# @package _global_
# mend on graphs and attacks that had no part in its development.
name: mend_unseen
repeats: 3
baselines: false
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora_ml,coauthor_cs attack=grbcd,dice attack.rate=0,0.25
      - - model=gcn defense=none,jaccard,talos,mend
        - model=mlp defense=none attack.rate=0
