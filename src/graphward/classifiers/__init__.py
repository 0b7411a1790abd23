"""A fitted, defended model as one object."""

from graphward.classifiers.classifier import Classifier
from graphward.classifiers.oracle import Oracle
from graphward.classifiers.smoothing import Smoothed
from graphward.classifiers.smoothing_bounds import SmoothingCertificate

__all__ = ["Classifier", "Oracle", "Smoothed", "SmoothingCertificate"]
