# Trains on graphs that an attack keeps changing. Choose it with model/training=adversarial; see docs/guides/rivals.md.
defaults: [default, attack: grbcd, _self_]
adversary:
  _target_: graphward.attacks.Adversary
  self_training: true  # a plainly trained model labels the unlabelled nodes
  loss: cross_entropy  # the paper has tanh_margin
  warmup: 10  # epochs on the clean graph
  attack_every: 4  # epochs; the paper has 1
  validate_every: 20  # epochs between attacks on the validation nodes; the paper has 1
