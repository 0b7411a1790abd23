# Takes the median over each node's neighbours.
defaults: [training: default, _self_]
_target_: graphward.models.MedianGCN
hidden: 16
layers: 2
dropout: 0.5
training:
  monitor: loss
