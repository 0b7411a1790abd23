# A perceptron that ignores the edges.
defaults: [training: default, _self_]
_target_: graphward.models.MLP
hidden: 64
layers: 2
dropout: 0.5
training:
  input_step: 0.25
