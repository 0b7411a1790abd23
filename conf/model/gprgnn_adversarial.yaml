# GPR-GNN with adversarial training, the pair that Gosch et al. recommend.
defaults: [training: adversarial, _self_]
_target_: graphward.models.GPRGNN
hidden: 64
dropout: 0.5
steps: 10
alpha: 0.5  # the weights start as APPNP's at this chance of a restart; null starts them at random
training:
  input_step: 0.25
