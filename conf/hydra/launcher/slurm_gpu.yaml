# One Slurm job array, with a GPU for each job.
defaults: [slurm, _self_]
gres: gpu:1
cpus_per_task: 4
mem_gb: 32
array_parallelism: 16
