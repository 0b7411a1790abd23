# Heeds the neighbours nearest to all the others. The paper pairs it with defense=gdc.
defaults: [training: default, _self_]
_target_: graphward.models.SoftMedoid
hidden: 64
layers: 2
dropout: 0.5
temperature: 0.5
neighbours: 64  # the heaviest of each node, which alone compete
training:
  weight_decay: 1e-3
  epochs: 3000
  patience: 300
  monitor: loss
