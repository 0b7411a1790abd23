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
        # Each robust model tries three values of its main setting. The table takes the best on validation nodes.
        - model=gnnguard defense=none model.threshold=0.05,0.1,0.2
        - model=grand defense=none model.steps=2,4,8
        - model=midgcn defense=none model.alpha=0.4,0.5,0.6
        - model=softmedian defense=gdc model.temperature=0.2,0.5,1 model.training.patience=30
        - model=mlp defense=none attack.rate=0
