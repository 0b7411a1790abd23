"""A judge gives the loss of each validation node on a purified graph. None of them sees a test label."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot
from torch_geometric.data import Data

from graphward.graph.adjacency import gcn_rows
from graphward.graph.features import compact, leading_components, node_features
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.training.evaluation import predict

Judge = Callable[[Data], Tensor]

_RANK = 256
# More nodes than this hardly sharpen the comparison, and would make it slow on a large graph.
_MOST_NODES = 4000


class RetrainingJudge:
    """For poisoning: trains a linear GCN on each graph, by ridge regression on Â² X.

    It takes milliseconds and has no seed to add noise, so that a wide search costs about as much as one training.
    """

    def __init__(self, data: Data) -> None:
        self.features = leading_components(compact(node_features(data)), _RANK)
        self.train, self.val = _sample(data.train_mask), _sample(data.val_mask)
        self.val_labels = data.y[self.val]
        self.targets = one_hot(data.y[self.train], int(data.y.max()) + 1).double()

    def __call__(self, data: Data) -> Tensor:
        graph = (data.edge_index, data.get("edge_weight"), data.num_nodes)
        outer = gcn_rows(*graph, torch.cat([self.train, self.val]))
        reached, position = outer.pattern.col.unique(return_inverse=True)
        inner = gcn_rows(*graph, reached) @ self.features
        outer = SparseMatrix(Pattern(outer.pattern.row, position, (outer.shape[0], len(reached))), outer.values)
        train, val = (outer @ inner).split([len(self.train), len(self.val)])
        return calibrated_loss(_ridge(train, self.targets, val), self.val_labels)


class FrozenJudge:
    """For evasion: the mean loss of models that are already trained."""

    def __init__(self, models: Sequence[nn.Module]) -> None:
        self.models = models

    def __call__(self, data: Data) -> Tensor:
        labels = data.y[data.val_mask]
        return torch.stack([calibrated_loss(predict(m, data)[data.val_mask], labels) for m in self.models]).mean(0)


def calibrated_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy at the best temperature: removing edges changes a model's confidence, which is not at issue."""
    logits = logits.float() - logits.mean(1, keepdim=True).float()
    sharpness = torch.logspace(-1.5, 0.75, 19, device=logits.device) / logits.square().mean().sqrt().clamp(min=1e-12)
    losses = cross_entropy(logits[:, :, None] * sharpness, labels[:, None].expand(-1, len(sharpness)), reduction="none")
    return losses[:, losses.mean(0).argmin()]


def _ridge(train: Tensor, targets: Tensor, query: Tensor) -> Tensor:
    centre, prior = train.mean(0), targets.mean(0)
    train = train - centre
    gram = (train.T @ train).double()
    gram.diagonal().add_(gram.trace() / len(train) + 1e-12)  # scales with the features, so their unit is irrelevant
    return (query - centre).double() @ torch.linalg.solve(gram, train.T.double() @ (targets - prior)) + prior


def _sample(mask: Tensor) -> Tensor:
    nodes = mask.nonzero().flatten()
    chosen = torch.randperm(len(nodes), generator=torch.Generator().manual_seed(0))[:_MOST_NODES]
    return nodes[chosen.sort().values.to(nodes.device)]
