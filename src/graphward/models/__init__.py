"""Graph neural networks. Each is a torch module whose `forward(x, edge_index, edge_weight=None)` gives logits.

Give a model's class to `Classifier`, which fills in `in_channels` and `out_channels`. To set any other argument, give
`functools.partial(GCN, hidden=64)` in place of the class.

Args:
    in_channels: The number of features of a node.
    out_channels: The number of classes.
"""

from graphward.models.appnp import APPNP
from graphward.models.ballot import Ballot
from graphward.models.deeprobust import (
    DeepRobustGCN,
    DeepRobustMedianGCN,
    DeepRobustProGNN,
    DeepRobustRobustGCN,
    DeepRobustSimPGCN,
)
from graphward.models.distilled import Distilled
from graphward.models.elastic import ElasticGNN
from graphward.models.evennet import EvenNet
from graphward.models.gat import GAT
from graphward.models.gcn import GCN
from graphward.models.gnnguard import GNNGuard
from graphward.models.gprgnn import GPRGNN
from graphward.models.grand import GRAND
from graphward.models.linear_gcn import LinearGCN
from graphward.models.mediangcn import MedianGCN
from graphward.models.midgcn import MidGCN
from graphward.models.mlp import MLP
from graphward.models.prognn import ProGNN
from graphward.models.robustgcn import RobustGCN
from graphward.models.rung import RUNG
from graphward.models.sage import SAGE
from graphward.models.sgc import SGC
from graphward.models.softmedian import SoftMedian
from graphward.models.softmedoid import SoftMedoid

__all__ = [
    "APPNP",
    "GAT",
    "GCN",
    "GPRGNN",
    "GRAND",
    "MLP",
    "RUNG",
    "SAGE",
    "SGC",
    "Ballot",
    "DeepRobustGCN",
    "DeepRobustMedianGCN",
    "DeepRobustProGNN",
    "DeepRobustRobustGCN",
    "DeepRobustSimPGCN",
    "Distilled",
    "ElasticGNN",
    "EvenNet",
    "GNNGuard",
    "LinearGCN",
    "MedianGCN",
    "MidGCN",
    "ProGNN",
    "RobustGCN",
    "SoftMedian",
    "SoftMedoid",
]
