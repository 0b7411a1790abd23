"""Running an attack against a classifier under a threat model, and scoring what it leaves."""

from graphward.evaluation.audits import audit
from graphward.evaluation.loop import evaluate
from graphward.evaluation.result import Evaluation

__all__ = ["Evaluation", "audit", "evaluate"]
