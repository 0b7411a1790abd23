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
seed: 0  # of the first training; the split and the attack have their own
repeats: 1
baselines: true  # also train without the defense, on the clean and the attacked graph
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
