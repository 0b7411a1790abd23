hidden: 64
training:
  lr: 0.05
  epochs: 300
