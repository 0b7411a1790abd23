# wandb sweep --project graphward scripts/wandb_sweep.yaml, and then the `wandb agent` command that it prints.
program: graphward
method: bayes
run_cap: 40
metric:
  name: val_score  # the leading metric on the validation nodes, never on the test nodes
  goal: maximize
parameters:
  defense.alpha: {min: 0.0, max: 0.9}
  defense.edges_removed: {min: 0.0, max: 0.8}
command:
  - ${program}
  - --multirun  # gives each trial a folder of its own under outputs/wandb_sweep
  - name=wandb_sweep
  - logger=wandb
  - dataset=cora
  - attack=published
  - attack.rate=0.25
  - defense=talos
  - repeats=3
  - ${args_no_hyphens}
