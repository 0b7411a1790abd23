# GPR-GNN with walks of even length alone.
defaults: [training: default, _self_]
_target_: graphward.models.EvenNet
hidden: 64
dropout: 0.5
steps: 10
alpha: 0.5  # the weight of distance 2k starts at alpha (1 - alpha)^(2k)
training:
  input_step: 0.25
