# Smooths a perceptron's logits over the graph, and cuts the edges whose ends lie far apart.
defaults: [training: default, _self_]
_target_: graphward.models.RUNG
hidden: 64
dropout: 0.5
steps: 10
smoothing: 0.9  # the paper's 1 / (1 + λ)
gamma: 3.0  # the distance at which an edge is cut
variant: paper  # or code, which takes the root of each distance; the authors' code pairs it with gamma: 6
training:
  input_step: 0.25
