# @package _global_
# Table 3 of the Talos paper, the report's time table. Run it with an empty paths.cache, on an idle machine.
name: talos_table3
tolerance: 0  # as in the paper, settings are chosen for validation score alone
repeats: 10
baselines: false
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora,photo,computers attack.rate=0,0.05,0.1,0.15,0.2,0.25 attack=metattack attack.surrogate=talos attack.hidden=64
      - - defense=none model=gcn,gnnguard
        - defense=none model=robustgcn model.hidden=16
        - defense=none model=prognn dataset=cora,photo
        - defense=talos model=gcn
        - defense=jaccard model=gcn dataset=cora defense.threshold=0.01
        - defense=jaccard model=gcn dataset=photo,computers defense.threshold=0.1
        - defense=svd model=gcn dataset=cora defense.rank=50
        - defense=svd model=gcn dataset=photo,computers defense.rank=100
