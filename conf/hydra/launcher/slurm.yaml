# One Slurm job array, on CPUs.
defaults: [submitit_slurm, _self_]
cpus_per_task: 2
mem_gb: 6
timeout_min: 240
signal_delay_s: 30  # the time limit strikes this much early, so that the cell is recorded as failed
array_parallelism: 64
