# Learns a dense, low-rank graph together with a GCN. Memory grows as n², and time as n³.
# by_dataset/prognn/ holds the published settings that differ on other graphs.
defaults: [training: default, _self_]
_target_: graphward.models.ProGNN
hidden: 16
dropout: 0.5
alpha: 5e-4  # weight of the L1 norm
beta: 1.5  # of the nuclear norm; 0 skips the decomposition
gamma: 1.0  # of the GCN's loss
smoothness: 1e-3  # of feature smoothness, the paper's λ
graph_lr: 0.01
gcn_steps: 2  # in each epoch
symmetric: false
solver: tracking  # follows the leading singular vectors once few are left; or exact
training:
  lr: 5e-4
  epochs: 1000
  monitor: either
