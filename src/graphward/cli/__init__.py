"""Entry points. They import torch only once there is work to do."""
