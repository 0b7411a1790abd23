# Gaussian hidden states; a neighbour with a high variance is heeded less.
# by_dataset/robustgcn/ holds the published settings that differ on other graphs.
defaults: [training: default, _self_]
_target_: graphward.models.RobustGCN
hidden: 32
dropout: 0.6
gamma: 1.0  # how sharply variance lowers attention
kl_weight: auto  # the published 5e-4, scaled down in proportion above 2,500 nodes
norm_weight: 5e-4  # of the first layer's weights
training:
  weight_decay: 0
