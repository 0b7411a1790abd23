# @package _global_
# Table 2 of the Talos paper. Jaccard and SVD are tuned on validation nodes as Talos is; the paper fixes theirs.
name: talos_table2
tolerance: 0  # as in the paper, settings are chosen for validation score alone
repeats: 10
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora,photo,computers attack.rate=0,0.05,0.1,0.15,0.2,0.25
      - - attack=metattack
        - attack=pgd attack.loss=cross_entropy attack.temperature=1 attack.labels=ground_truth threat=poisoning
      - - defense=none model=gcn,robustgcn,gnnguard
        - defense=none model=prognn dataset=cora,photo
        - defense=talos model=gcn
        - defense=jaccard model=gcn
        - defense=svd model=gcn
