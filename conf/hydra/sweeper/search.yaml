# Optuna, maximising the mean validation score. On the command line, hydra/sweeper=optuna means this too.
defaults: [optuna, _self_]
_target_: hydra_plugins.graphward_sweepers.Search
direction: maximize
max_failure_rate: 1.0  # a failed trial does not stop the others
sampler:
  seed: 0
