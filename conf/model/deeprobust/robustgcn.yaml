# DeepRobust's RobustGCN, trained by its own loop. Needs the deeprobust extra.
_target_: graphward.models.DeepRobustRobustGCN
hidden: 32
dropout: 0.6
options: {gamma: 1.0, beta1: 5e-4, beta2: 5e-4}
training:
  lr: 0.01
  epochs: 200
