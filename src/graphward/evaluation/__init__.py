"""Running attacks against a classifier, and scoring the classifier on the attacked graphs."""

from graphward.evaluation.audits import audit
from graphward.evaluation.loop import evaluate
from graphward.evaluation.result import Evaluation

__all__ = ["Evaluation", "audit", "evaluate"]
