# DeepRobust's ProGNN, trained by its own loop. Needs the deeprobust extra.
_target_: graphward.models.DeepRobustProGNN
hidden: 16
dropout: 0.5
options: {alpha: 5e-4, beta: 1.5, gamma: 1, lambda_: 1e-3}
training:
  lr: 5e-4
  weight_decay: 5e-4
  epochs: 1000
