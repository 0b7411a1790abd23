import pytest
import torch
from torch_geometric.transforms import LargestConnectedComponents
from torch_geometric.utils import k_hop_subgraph

import graphward
from graphward.datasets.splits import random_split


@pytest.fixture(scope="session")
def cora_part(real_data):
    """A few hundred connected nodes of Cora, small enough for DeepRobust."""
    data = graphward.load("cora", root=real_data("graphs/cora.npz"), split=None)
    nodes = k_hop_subgraph(0, 3, data.edge_index)[0][:300]
    part = LargestConnectedComponents()(data.subgraph(nodes))
    part.y, part.name = torch.unique(part.y, return_inverse=True)[1], "part"
    return random_split(part, train=0.2)
