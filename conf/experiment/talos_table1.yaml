# @package _global_
# Table 1 of the Talos paper: what Metattack and PGD do to an undefended GCN with the settings of the surrogate.
name: talos_table1
repeats: 10
hydra:
  mode: MULTIRUN
  sweeper:
    cells:
      - dataset=cora,photo,computers attack.rate=0,0.05,0.1,0.15,0.2,0.25 defense=none
      - model=gcn model.hidden=64 model.training.weight_decay=0
      - model.training.epochs=1000 model.training.patience=50 model.training.monitor=loss
      - - attack=metattack attack.surrogate=talos attack.hidden=64
        - attack=pgd attack.surrogate=talos attack.loss=cross_entropy attack.temperature=1 attack.labels=ground_truth threat=poisoning
