# Smooths a perceptron's logits over the graph, but lets them jump across a few edges.
defaults: [training: default, _self_]
_target_: graphward.models.ElasticGNN
hidden: 64
dropout: 0.5
steps: 10
lambda1: 3.0  # weight of the penalty that allows jumps
lambda2: 3.0  # weight of the squared one
norm: l21  # or l1
training:
  epochs: 500
  input_step: 0.25
