"""Poisoning by the gradient through a model's training."""
