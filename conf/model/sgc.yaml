# A linear model on features averaged over a few steps.
defaults: [training: default, _self_]
_target_: graphward.models.SGC
steps: 2
training:
  lr: 0.1
  weight_decay: 1e-5
