# Heeds the neighbours near their median. The paper pairs it with defense=gdc.
defaults: [training: default, _self_]
_target_: graphward.models.SoftMedian
hidden: 64
layers: 2
dropout: 0.5
temperature: 0.5
training:
  weight_decay: 1e-3
  epochs: 3000
  patience: 300
  monitor: loss
