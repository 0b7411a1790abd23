"""A threat model says what an attacker wants, knows and may change. A perturbation is what an attack changed."""

from graphward.threats.budget import Budget
from graphward.threats.goal import Goal
from graphward.threats.perturbation import Perturbation
from graphward.threats.threat import Threat

__all__ = ["Budget", "Goal", "Perturbation", "Threat"]
