"""A gradient-free attack that only asks the classifier for its answers."""
