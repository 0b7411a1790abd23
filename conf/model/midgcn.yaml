# A GCN that passes the graph's middle frequencies.
# by_dataset/midgcn/ holds the published settings that differ on other graphs.
defaults: [training: default, _self_]
_target_: graphward.models.MidGCN
hidden: 256
dropout: 0.6
alpha: 0.5
training:
  input_step: null  # the model scales each row of features to sum to 1
