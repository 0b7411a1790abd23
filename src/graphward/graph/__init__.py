"""The numerics that all methods share."""
