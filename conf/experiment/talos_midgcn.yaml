# @package _global_
# Table B1 of the Talos paper: Mid-GCN beside Talos. It runs at its authors' width, and at the 16 units of Table 2.
name: talos_midgcn
tolerance: 0  # as in the paper, settings are chosen for validation score alone
repeats: 10
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora,photo,computers attack.rate=0,0.05,0.1,0.15,0.2,0.25
      - - attack=metattack attack.surrogate=talos attack.hidden=64
        - attack=pgd attack.surrogate=talos attack.loss=cross_entropy attack.temperature=1 attack.labels=ground_truth threat=poisoning
      - - defense=none model=midgcn
        - defense=none model=midgcn model.hidden=16 dataset=cora
        - defense=talos model=gcn
