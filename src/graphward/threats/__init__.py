"""What an attacker may do, and what one did."""

from graphward.threats.budget import Budget
from graphward.threats.goal import Goal
from graphward.threats.perturbation import Perturbation
from graphward.threats.threat import Threat

__all__ = ["Budget", "Goal", "Perturbation", "Threat"]
