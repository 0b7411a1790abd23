steps: 5
temperature: 0.2
input_dropout: 0.6
dropout: 0.8
batch_norm: true
diffuse_first: true
training:
  lr: 0.2
  patience: 100
