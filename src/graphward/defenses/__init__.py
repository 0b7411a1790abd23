"""Defenses change the graph before a model sees it. Give one to `graphward.Classifier`.

A purifier turns a graph into a cleaner one, and can be called like any PyG transform. A patch cuts the node that is
being classified off from a few suspect nodes. A setting of `auto` is chosen on the validation nodes, and never by a
test label.
"""

from graphward.defenses.base import Defense, NoDefense, Purified, Purifier, TransformDefense
from graphward.defenses.chain import Chain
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
