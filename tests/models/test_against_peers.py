"""Given the same weights, our models give the logits of PyG's layers and of DeepRobust's models."""

from types import SimpleNamespace

import pytest
import torch
from graphs import dense_adjacency, small_graph
from torch.nn.functional import cross_entropy, elu
from torch.testing import assert_close
from torch_geometric import nn as pyg

from graphward import models
from graphward.training import predict


@pytest.fixture
def data():
    torch.manual_seed(0)
    return small_graph(120)


def copy_weights(*pairs):
    for target, source in pairs:
        target.data.copy_(source.reshape(target.shape))


def with_random_biases(model):
    for layer in (model.first, *model.later):
        torch.nn.init.normal_(layer.bias)
    return model


def stacked(convs, activation, x, *graph):
    for conv in convs[:-1]:
        x = activation(conv(x, *graph))
    return convs[-1](x, *graph)


@pytest.mark.parametrize("weighted", [False, True])
def test_gcn(data, weighted):
    if weighted:  # each direction has its own weight, so that the direction of the flow shows
        data.edge_weight = torch.rand(data.num_edges)
    model = with_random_biases(models.GCN(60, 3, layers=3))
    convs = [pyg.GCNConv(60, 16), pyg.GCNConv(16, 16), pyg.GCNConv(16, 3)]
    for conv, layer in zip(convs, (model.first, *model.later), strict=True):
        copy_weights((conv.lin.weight, layer.linear.weight.T), (conv.bias, layer.bias))
    assert_close(predict(model, data), stacked(convs, torch.relu, data.x, data.edge_index, data.edge_weight))


def test_gat(data):
    model, convs = with_random_biases(models.GAT(60, 3, hidden=4, heads=5)), [pyg.GATConv(60, 4, 5), pyg.GATConv(20, 3)]
    for conv, layer in zip(convs, (model.first, *model.later), strict=True):
        copy_weights((conv.lin.weight, layer.linear.weight.T), (conv.bias, layer.bias))
        copy_weights((conv.att_dst, layer.attention[..., 0]), (conv.att_src, layer.attention[..., 1]))
    assert_close(predict(model, data), stacked(convs, elu, data.x, data.edge_index))


def test_sage(data):
    model, convs = with_random_biases(models.SAGE(60, 3)), [pyg.SAGEConv(60, 16), pyg.SAGEConv(16, 3)]
    for conv, layer in zip(convs, (model.first, *model.later), strict=True):
        own, neighbours = layer.linear.weight.T.chunk(2)
        copy_weights((conv.lin_r.weight, own), (conv.lin_l.weight, neighbours), (conv.lin_l.bias, layer.bias))
    assert_close(predict(model, data), stacked(convs, torch.relu, data.x, data.edge_index))


def test_appnp(data):
    model = models.APPNP(60, 3)
    assert_close(predict(model, data), pyg.APPNP(10, 0.1)(predict(model.mlp, data), data.edge_index))


def test_mediangcn(data, deeprobust):
    model, peer = with_random_biases(models.MedianGCN(60, 3)), deeprobust.defense.MedianGCN(60, 16, 3, device="cpu")
    for conv, layer in ((peer.conv1, model.first), (peer.conv2, model.later[0])):
        copy_weights((conv.lin.weight, layer.linear.weight.T), (conv.bias, layer.bias))
    assert_close(predict(model, data).log_softmax(1), peer.predict([data]))


def test_robustgcn_loss_with_the_same_noise(data, deeprobust):
    model = models.RobustGCN(60, 3, dropout=0, gamma=0.5, kl_weight=0.01, norm_weight=0.02)
    peer = deeprobust.defense.RGCN(120, 60, 32, 3, gamma=0.5, beta1=0.01, beta2=0.02, dropout=0)
    copy_weights(*zip(peer.gc1.parameters(), model.first.weight.chunk(2, 1), strict=True))
    copy_weights((peer.gc2.weight_miu, model.mean.weight), (peer.gc2.weight_sigma, model.variance.weight))
    a = dense_adjacency(data).float()
    peer.features, peer.adj_norm1, peer.adj_norm2 = data.x, peer._normalize_adj(a), peer._normalize_adj(a, -1)
    peer.gaussian = SimpleNamespace(sample=lambda: torch.randn(120, 3))
    torch.manual_seed(1)
    loss = model.training_loss(lambda logits: cross_entropy(logits, data.y), data.x, data.edge_index)
    torch.manual_seed(1)
    assert_close(loss, peer._loss(peer.forward(), data.y))
