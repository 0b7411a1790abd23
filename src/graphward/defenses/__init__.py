"""Purifiers are PyG transforms from a graph to a cleaner one. Patches cut one node at a time off from a few others."""

from graphward.defenses.base import Chain, Defense, NoDefense, Purified, Purifier, TransformDefense
from graphward.defenses.deeprobust import DeepRobustJaccard, DeepRobustSVD
from graphward.defenses.edge_filter import EdgeFilter
from graphward.defenses.garnet import GARNET
from graphward.defenses.gdc import GDC
from graphward.defenses.gprgae import GPRGAE
from graphward.defenses.guard import Guard, GuardDegree, GuardRandom
from graphward.defenses.jaccard import Jaccard
from graphward.defenses.jaccard2 import Jaccard2
from graphward.defenses.mend import Mend
from graphward.defenses.patch import Patch, PatchDefense
from graphward.defenses.selection import Candidate
from graphward.defenses.svd import SVD
from graphward.defenses.talos import Talos

__all__ = [
    "GARNET",
    "GDC",
    "GPRGAE",
    "SVD",
    "Candidate",
    "Chain",
    "DeepRobustJaccard",
    "DeepRobustSVD",
    "Defense",
    "EdgeFilter",
    "Guard",
    "GuardDegree",
    "GuardRandom",
    "Jaccard",
    "Jaccard2",
    "Mend",
    "NoDefense",
    "Patch",
    "PatchDefense",
    "Purified",
    "Purifier",
    "Talos",
    "TransformDefense",
]
