# DeepRobust's GCN, trained by its own loop. Needs the deeprobust extra.
_target_: graphward.models.DeepRobustGCN
hidden: 16
dropout: 0.5
options: {}
training:
  lr: 0.01
  weight_decay: 5e-4
  epochs: 200
