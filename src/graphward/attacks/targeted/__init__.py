"""Attacks on single nodes through a linear surrogate."""
