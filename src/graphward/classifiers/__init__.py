"""A fitted, defended model as one object."""

from graphward.classifiers.classifier import Classifier
from graphward.classifiers.oracle import Oracle

__all__ = ["Classifier", "Oracle"]
