# @package _global_
# Table 2 of the Talos paper. The baselines have its fixed settings, and Jaccard runs again, tuned as Talos is.
name: talos_table2
tolerance: 0  # as in the paper, settings are chosen for validation score alone
repeats: 10
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora,photo,computers attack.rate=0,0.05,0.1,0.15,0.2,0.25
      - - attack=metattack attack.surrogate=talos attack.hidden=64
        - attack=pgd attack.surrogate=talos attack.loss=cross_entropy attack.temperature=1 attack.labels=ground_truth threat=poisoning
      - - defense=none model=gcn,gnnguard
        - defense=none model=robustgcn model.hidden=16
        - defense=none model=prognn dataset=cora,photo
        - defense=talos model=gcn
        - defense=jaccard model=gcn dataset=cora defense.threshold=0.01,auto
        - defense=jaccard model=gcn dataset=photo,computers defense.threshold=0.1,auto
        - defense=svd model=gcn dataset=cora defense.rank=50
        - defense=svd model=gcn dataset=photo,computers defense.rank=100
