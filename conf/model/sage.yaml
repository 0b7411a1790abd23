# GraphSAGE with the mean aggregator.
defaults: [training: default, _self_]
_target_: graphward.models.SAGE
hidden: 16
layers: 2
dropout: 0.5
training:
  input_step: 0.25
