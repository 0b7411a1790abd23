# Runs each meaningful cell once, and only if it is unfinished.
_target_: hydra_plugins.graphward_sweepers.Grid
cells: null  # a preset's combinations; see docs/guides/sweeps.md
references: null  # victims that also run in each cell, whatever defense and model the command line names
params: {}  # as in Hydra's basic sweeper
cells_per_job: 1  # pack short cells, so that they share one start of Python
max_batch_size: null  # as in Hydra's basic sweeper; on Slurm, never above the cluster's MaxArraySize
check_graphs: true  # load each graph before anything is submitted, to find the cells that it rules out
fail_fast: false  # start no cell after the first failure
dry_run: false  # check and list the cells, and run none
