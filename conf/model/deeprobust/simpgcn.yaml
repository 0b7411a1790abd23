# DeepRobust's SimPGCN, trained by its own loop. Needs the deeprobust extra.
_target_: graphward.models.DeepRobustSimPGCN
hidden: 16
dropout: 0.5
options: {lambda_: 5, gamma: 0.1}
training:
  lr: 0.01
  weight_decay: 5e-4
  epochs: 200
