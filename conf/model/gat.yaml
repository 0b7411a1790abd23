# Graph attention network.
defaults: [training: default, _self_]
_target_: graphward.models.GAT
hidden: 8  # for each head
heads: 8
layers: 2
dropout: 0.5
