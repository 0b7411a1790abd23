# A perceptron trained to agree with itself on randomly thinned, diffused features.
# by_dataset/grand/ holds the published settings that differ on other graphs.
defaults: [training: default, _self_]
_target_: graphward.models.GRAND
hidden: 32
dropout: 0.5
input_dropout: 0.5
node_dropout: 0.5
steps: 8
views: 4
consistency: 1.0
temperature: 0.5
normalise: true  # scales each row of features to sum to 1; with hundreds of features a node, set false
batch_norm: false
diffuse_first: false  # true drops inputs after diffusing them, as the paper does, and is far slower
training:
  epochs: 5000
  patience: 200
  monitor: loss
  input_step: null  # normalised rows need none; without them use 0.5
