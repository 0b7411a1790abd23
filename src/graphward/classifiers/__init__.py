"""A classifier joins a defense and a model into one object that you can fit, query, save and attack."""

from graphward.classifiers.classifier import Classifier
from graphward.classifiers.oracle import Oracle
from graphward.classifiers.smoothing import Smoothed
from graphward.classifiers.smoothing_bounds import SmoothingCertificate

__all__ = ["Classifier", "Oracle", "Smoothed", "SmoothingCertificate"]
