"""Models as people write them with PyG."""

import torch
from torch import nn
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.nn import GCNConv, SAGEConv


class Plain(nn.Module):
    def __init__(self, num_features, num_classes, cached=False):
        super().__init__()
        self.first, self.second = GCNConv(num_features, 16, cached=cached), GCNConv(16, num_classes, cached=cached)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class Weighted(Plain):
    def forward(self, x, edge_index, edge_weight=None):
        return self.second(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)


class Cached(Weighted):
    def __init__(self, num_features, num_classes):
        super().__init__(num_features, num_classes, cached=True)


class HalfWeighted(Plain):
    def forward(self, x, edge_index, edge_weight=None):
        return self.second(self.first(x, edge_index, edge_weight).relu(), edge_index)


class OnData(Plain):
    def forward(self, data):
        return super().forward(data.x, data.edge_index).log_softmax(1)


class Normed(nn.Module):
    """It keeps its last embedding, and returns it before the logits."""

    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv, self.norm, self.out = SAGEConv(in_channels, 2), nn.BatchNorm1d(2), nn.Linear(2, out_channels)

    def forward(self, x, edge_index, batch=None):
        assert batch is None
        self.embedding = self.norm(self.conv(x, edge_index))
        return self.embedding, self.out(self.embedding)


class Noisy(Plain):
    def forward(self, x, edge_index):
        return super().forward(dropout(x, 0.5), edge_index)


def logits_of(model, data):
    output = model(data) if isinstance(model, OnData) else model(data.x, data.edge_index)
    return output[1] if isinstance(output, tuple) else output


def trained(kind, data, epochs=60):
    """By a loop of the user's own, which leaves the model in training mode."""
    torch.manual_seed(0)
    model = kind(data.x.shape[1], int(data.y.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(epochs):
        optimizer.zero_grad()
        cross_entropy(logits_of(model, data)[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()
    return model
