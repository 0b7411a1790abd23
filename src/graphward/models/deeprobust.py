"""DeepRobust's models. Each trains itself, by its own loop, from the rate, decay and epochs of the recipe."""

from abc import ABC, abstractmethod
from types import SimpleNamespace
from typing import Any, ClassVar

import torch
from scipy.sparse import csr_matrix
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.graph.adjacency import adjacency
from graphward.graph.deeprobust import contained, import_deeprobust
from graphward.graph.features import node_features
from graphward.graph.randomness import seeded
from graphward.graph.sparse import SparseMatrix
from graphward.graph.undirected import to_scipy
from graphward.support.errors import GraphwardError, NoGradientError, check_count, check_number
from graphward.support.fingerprint import digest
from graphward.support.memory import require_memory


class DeepRobustModel(nn.Module, ABC):
    """The base of DeepRobust's own models, which need the `deeprobust` extra.

    Each trains by DeepRobust's loop on the CPU, with the recipe's `lr`, `weight_decay` and `epochs`. It gives attacks
    no gradient, and cannot be saved.

    Args:
        hidden: The width of the hidden layer.
        dropout: The dropout rate.
        options: A dict of further arguments for DeepRobust's class.
    """

    hops = None
    reads_edge_weights = True  # cannot be tested before training; a model that ignores them raises
    has_state_dict = False
    name: ClassVar[str]
    matrices: ClassVar[int] = 0  # of n x n entries, held at once

    def __init__(
        self, in_channels: int, out_channels: int, hidden: int = 16, dropout: float = 0.5, options: Any = None
    ) -> None:
        super().__init__()
        self.options = {"nfeat": in_channels, "nclass": out_channels, "device": "cpu", **(options or {})}
        self.options["nhid"] = check_count("model.hidden", hidden, 1)
        self.options["dropout"] = check_number("model.dropout", dropout, 0, 1)
        self.peer: Any = SimpleNamespace()  # not a submodule: it keeps tensors that `to` would leave behind

    def check(self, data: Data) -> None:
        what = f"model=deeprobust/{self.name} on {data.num_nodes:,} nodes"
        require_memory(4 * self.matrices * data.num_nodes**2, what, "model=robustgcn needs linear memory.")
        self._build(data.num_nodes, lr=0.01, weight_decay=0)

    def fit_itself(self, data: Data, lr: float, weight_decay: float, epochs: int) -> None:
        x, weight = node_features(data), data.get("edge_weight")
        graph = self._matrices(x, data.edge_index, weight)
        train, val = (mask.nonzero().flatten().cpu().numpy() for mask in (data.train_mask, data.val_mask))
        with contained(int(torch.randint(2**31, ()))):
            self.peer.model = self._build(data.num_nodes, lr, weight_decay)
            self._fit(*graph, data.y.cpu().numpy(), train, val, epochs)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        if edge_weight is not None and edge_weight.requires_grad:
            raise NoGradientError(f"model=deeprobust/{self.name} gives no gradient in the edges. Use attack=siege.")
        with seeded(0), contained(0):
            return self._predict(*self._matrices(x, edge_index, edge_weight)).detach().to(x.device)

    def _matrices(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None) -> tuple[csr_matrix, csr_matrix]:
        features, graph = SparseMatrix.from_tensor(x), adjacency(edge_index, edge_weight, len(x))
        return csr_matrix(to_scipy(features)), csr_matrix(to_scipy(graph))

    def _build(self, nodes: int, lr: float, weight_decay: float) -> Any:
        try:
            return self._make(import_deeprobust().defense, nodes, lr, weight_decay)
        except TypeError as error:
            raise GraphwardError(f"DeepRobust refuses model.options: {error}") from error

    @abstractmethod
    def _make(self, defense: Any, nodes: int, lr: float, weight_decay: float) -> Any: ...

    def _fit(self, features: Any, adj: Any, labels: Any, train: Any, val: Any, epochs: int) -> None:
        self.peer.model.fit(features, adj, labels, train, val, train_iters=epochs, verbose=False)

    def _predict(self, features: Any, adj: Any) -> Tensor:
        return self.peer.model.predict(features, adj)


class DeepRobustGCN(DeepRobustModel):
    """DeepRobust's GCN (Kipf and Welling, ICLR 2017). It takes the arguments of `DeepRobustModel`.

    Example:
        >>> from graphward.models import DeepRobustGCN
        >>> from graphward.training import Recipe
        >>> classifier = graphward.Classifier(DeepRobustGCN, recipe=Recipe(epochs=2)).fit(data)
        >>> classifier.predict(data).shape
        torch.Size([200, 3])
    """

    name = "gcn"

    def _make(self, defense: Any, nodes: int, lr: float, weight_decay: float) -> Any:
        return defense.GCN(lr=lr, weight_decay=weight_decay, **self.options)


class DeepRobustSimPGCN(DeepRobustModel):
    """DeepRobust's SimP-GCN, which mixes the graph with a nearest-neighbour graph of the features.

    It takes the arguments of `DeepRobustModel`.

    Example:
        >>> from graphward.models import DeepRobustSimPGCN
        >>> from graphward.training import Recipe
        >>> classifier = graphward.Classifier(DeepRobustSimPGCN, recipe=Recipe(epochs=2)).fit(data)
        >>> classifier.predict(data).shape
        torch.Size([200, 3])
    """

    name, matrices = "simpgcn", 6

    def _make(self, defense: Any, nodes: int, lr: float, weight_decay: float) -> Any:
        return defense.SimPGCN(nodes, lr=lr, weight_decay=weight_decay, **self.options)


class DeepRobustRobustGCN(DeepRobustModel):
    """DeepRobust's RobustGCN (Zhu et al., KDD 2019). It takes the arguments of `DeepRobustModel`.

    As in DeepRobust, it predicts with the last epoch's weights and one sample of noise. Here that sample is fixed.
    It has its own penalty on the weights, and does not use the recipe's `weight_decay`.

    Example:
        >>> from graphward.models import DeepRobustRobustGCN
        >>> from graphward.training import Recipe
        >>> classifier = graphward.Classifier(DeepRobustRobustGCN, recipe=Recipe(epochs=2)).fit(data)
        >>> classifier.predict(data).shape
        torch.Size([200, 3])
    """

    name, matrices = "robustgcn", 7

    def _make(self, defense: Any, nodes: int, lr: float, weight_decay: float) -> Any:
        return defense.RGCN(nodes, lr=lr, **self.options)

    def _predict(self, features: Any, adj: Any) -> Tensor:
        model, dense = self.peer.model, torch.from_numpy(adj.toarray())
        model.features = torch.from_numpy(features.toarray())
        model.adj_norm1, model.adj_norm2 = model._normalize_adj(dense, -1 / 2), model._normalize_adj(dense, -1)
        return model.predict()


class DeepRobustMedianGCN(DeepRobustModel):
    """DeepRobust's MedianGCN (Chen et al., IJCAI 2021). It takes the arguments of `DeepRobustModel`.

    It refuses a graph with edge weights.

    Example:
        >>> from graphward.models import DeepRobustMedianGCN
        >>> from graphward.training import Recipe
        >>> classifier = graphward.Classifier(DeepRobustMedianGCN, recipe=Recipe(epochs=2)).fit(data)
        >>> classifier.predict(data).shape
        torch.Size([200, 3])
    """

    name = "mediangcn"

    def check(self, data: Data) -> None:
        super().check(data)
        # It pads every node's neighbours to the longest list.
        size = 4 * 4 * data.num_nodes * int(data.edge_index[1].bincount(minlength=1).max()) * self.options["nhid"]
        require_memory(size, "model=deeprobust/mediangcn", "model=mediangcn needs linear memory.")

    def _make(self, defense: Any, nodes: int, lr: float, weight_decay: float) -> Any:
        return defense.MedianGCN(lr=lr, weight_decay=weight_decay, **self.options)

    def _fit(self, features: Any, adj: Any, labels: Any, train: Any, val: Any, epochs: int) -> None:
        graph = self._graph(features, adj)
        graph.y, graph.train_mask, graph.val_mask = map(torch.from_numpy, (labels, train, val))
        self.peer.model.fit([graph], train_iters=epochs)

    def _predict(self, features: Any, adj: Any) -> Tensor:
        return self.peer.model.predict([self._graph(features, adj)])

    def _graph(self, features: Any, adj: Any) -> Data:
        if (adj.data != 1).any():
            raise GraphwardError("model=deeprobust/mediangcn ignores edge weights, and this graph has them.")
        return Data(torch.from_numpy(features.toarray()), torch.stack([*map(torch.from_numpy, adj.T.nonzero())]).long())


class DeepRobustProGNN(DeepRobustModel):
    """DeepRobust's Pro-GNN (Jin et al., KDD 2020). It takes the arguments of `DeepRobustModel`.

    Its `options` are the fields of DeepRobust's `args`, such as `alpha` and `beta`. It runs only on the graph that it
    was trained on, so it cannot be evaluated under evasion.

    Example:
        >>> from graphward.models import DeepRobustProGNN
        >>> from graphward.training import Recipe
        >>> classifier = graphward.Classifier(DeepRobustProGNN, recipe=Recipe(epochs=2)).fit(data)
        >>> classifier.predict(data).shape
        torch.Size([200, 3])
    """

    name, matrices = "prognn", 25
    ARGUMENTS: ClassVar = {"alpha": 5e-4, "beta": 1.5, "gamma": 1, "lambda_": 0, "phi": 0, "lr_adj": 0.01}
    ARGUMENTS |= {"inner_steps": 2, "outer_steps": 1, "symmetric": False, "only_gcn": False, "debug": False}

    def _make(self, defense: Any, nodes: int, lr: float, weight_decay: float) -> Any:
        gcn = defense.GCN(**{key: value for key, value in self.options.items() if key not in self.ARGUMENTS})
        arguments = SimpleNamespace(**self.ARGUMENTS | self.options, lr=lr, weight_decay=weight_decay)
        return defense.ProGNN(gcn, arguments, "cpu")

    def _fit(self, features: Any, adj: Any, labels: Any, train: Any, val: Any, epochs: int) -> None:
        self.peer.model.args.epochs, self.peer.graph = epochs, _identity(adj)
        self.peer.model.fit(*map(torch.from_numpy, (features.toarray(), adj.toarray(), labels, train, val)))

    def _predict(self, features: Any, adj: Any) -> Tensor:
        if _identity(adj) != self.peer.graph:
            raise GraphwardError(
                "model=deeprobust/prognn runs only on the graph that it learned from. Set threat=poisoning, or use "
                "model=prognn."
            )
        return self.peer.model.model.eval()(torch.from_numpy(features.toarray()), self.peer.model.best_graph)


def _identity(matrix: csr_matrix) -> str:
    return digest(matrix.indptr, matrix.indices, matrix.data)
