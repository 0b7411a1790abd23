# A GCN that passes the graph's middle frequencies.
# by_dataset/midgcn/ holds the published settings that differ on other graphs.
defaults: [training: default, _self_]
_target_: graphward.models.MidGCN
hidden: 256
dropout: 0.6
alpha: 0.5
normalise: true  # scales each row of features to sum to 1; with hundreds of features a node, set false
training:
  input_step: null  # normalised rows need none; without them use 0.5
