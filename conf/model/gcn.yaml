# Graph convolutional network.
defaults: [training: default, _self_]
_target_: graphward.models.GCN
hidden: 16
layers: 2
dropout: 0.5
