# A perceptron whose logits spread by personalised PageRank.
defaults: [training: default, _self_]
_target_: graphward.models.APPNP
hidden: 64
dropout: 0.5
steps: 10
alpha: 0.1  # the chance of a restart
training:
  input_step: 0.25
