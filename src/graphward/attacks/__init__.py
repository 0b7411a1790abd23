"""Attacks look for the change to a graph that harms a classifier most, and return it as a `Perturbation`.

Give one to `graphward.evaluate`, which runs it and scores the classifier. An attack that needs no classifier can also
be called on a graph directly.
"""

from graphward.attacks.adversary import Adversary
from graphward.attacks.base import Attack, Attacker, GreedyAttack
from graphward.attacks.deeprobust import DeepRobustAttack
from graphward.attacks.dice import DICE
from graphward.attacks.gradient.lrbcd import LRBCD
from graphward.attacks.gradient.pgd import PGD, MinMax
from graphward.attacks.gradient.rbcd import GRBCD, PRBCD
from graphward.attacks.meta.metattack import Metattack
from graphward.attacks.nodes.base import NodeAttack, Task
from graphward.attacks.nodes.feature_pgd import FeaturePGD
from graphward.attacks.nodes.injection import AGIA, TDGIA, InjectionPGD
from graphward.attacks.random_flips import Random
from graphward.attacks.replay import FromFile, NoAttack, Published
from graphward.attacks.siege.attack import Siege
from graphward.attacks.suite import Suite
from graphward.attacks.targeted.base import TargetedAttack
from graphward.attacks.targeted.fga import FGA
from graphward.attacks.targeted.ig import IG
from graphward.attacks.targeted.local_surrogate import LocalSurrogate
from graphward.attacks.targeted.nettack import Nettack
from graphward.attacks.targeted.replay import PublishedGuard, PublishedNettack
from graphward.attacks.targeted.sga import SGA
from graphward.attacks.targeted.surrogate_attack import SurrogateAttack, Target
from graphward.threats.perturbation import Perturbation

__all__ = [
    "AGIA",
    "DICE",
    "FGA",
    "GRBCD",
    "IG",
    "LRBCD",
    "PGD",
    "PRBCD",
    "SGA",
    "TDGIA",
    "Adversary",
    "Attack",
    "Attacker",
    "DeepRobustAttack",
    "FeaturePGD",
    "FromFile",
    "GreedyAttack",
    "InjectionPGD",
    "LocalSurrogate",
    "Metattack",
    "MinMax",
    "Nettack",
    "NoAttack",
    "NodeAttack",
    "Perturbation",
    "Published",
    "PublishedGuard",
    "PublishedNettack",
    "Random",
    "Siege",
    "Suite",
    "SurrogateAttack",
    "Target",
    "TargetedAttack",
    "Task",
]
