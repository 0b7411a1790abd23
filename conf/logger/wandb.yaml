# One Weights & Biases run for each job, sent once its record is on disk.
name: wandb
project: ${oc.env:WANDB_PROJECT,graphward}
entity: null  # WANDB_ENTITY, else your default one
tags: []
mode: auto  # online if there is a key and a connection; or offline
timeout: 60  # seconds to wait for the server, when a run opens and again when it closes
