alpha: 0.3
beta: 2.5
gcn_steps: 30
training:
  lr: 0.01
  epochs: 100
