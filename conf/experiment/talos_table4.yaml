# @package _global_
# Table 4 of the Talos paper: three models under PGD.
name: talos_table4
tolerance: 0  # as in the paper, settings are chosen for validation score alone
repeats: 10
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora,photo,computers attack.rate=0,0.05,0.1,0.15,0.2,0.25 model=gcn,gat,sage
      - attack=pgd attack.surrogate=talos attack.loss=cross_entropy attack.temperature=1 attack.labels=ground_truth threat=poisoning
      - - defense=none,talos
        - defense=jaccard dataset=cora defense.threshold=0.01
        - defense=jaccard dataset=photo,computers defense.threshold=0.1
