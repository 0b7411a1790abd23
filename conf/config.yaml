defaults:
  - _self_
  - common
  - dataset: synthetic
  - split: auto
  - attack: dice
  - defense: talos
  - model: gcn
  - optional by_dataset@model: ${model}/${dataset}  # a model's published settings for this graph
  - trainer: default
  - logger: none
  - experiment: null
  - override hydra/job_logging: terminal
  - override hydra/hydra_logging: terminal
  - override hydra/sweeper: grid

threat: auto  # poisoning, evasion, or the attack's usual one
inductive: false  # under evasion, train without the test nodes
rate_of: edges  # what attack.rate is a share of; or test_edges, half the sum of the test nodes' degrees
metric: auto  # or accuracy, balanced_accuracy, macro_f1, auroc, average_precision: what is trained for, attacked and shown first
tolerance: 0.01  # the validation score that a defense's auto settings may spend on protection; about a point
checkpoint: null  # a state dict for the chosen model, which is then not trained
seed: 0  # of the first training; the split and the attack have their own
repeats: 1
baselines: true  # also train without the defense, on the clean and the attacked graph
save_classifier: true  # write classifier.npz, for graphward-predict
name: null  # the folder under outputs/

hydra:
  job:
    name: graphward
  run:
    dir: outputs/${run_folder:${name}}
  sweep:
    dir: outputs/${run_folder:${name}}
    subdir: ${cell_folder:}
  help:
    header: Attack a graph, purify it, train a GNN on it and record the result.
