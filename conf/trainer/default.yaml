# Arguments of Lightning's Trainer. Add others with +trainer.NAME=VALUE.
accelerator: auto
devices: 1
