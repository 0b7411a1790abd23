"""GPR-GAE (Lee and Park, ICML 2025): an autoencoder learns to tell a graph's edges from random ones, without labels.

With H = X W + b and S = D^(-1/2) A D^(-1/2), a node's embedding joins H and, for k = 1..K, Σ_{m ≤ k} γ_km S^m H.
A perceptron scores a pair from its two embeddings. Purifying reweights the edges by their scores, a few times over.
"""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, softplus
from torch_geometric.data import Data

from graphward.defenses.base import Defense
from graphward.defenses.selection import Candidate
from graphward.defenses.stand_ins import StandIn, stand_in
from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.edges import locate, pairs_of, undirected_pairs
from graphward.graph.factored import with_weighted_edges
from graphward.graph.features import Matrix, compact, node_features
from graphward.graph.randomness import seeded
from graphward.graph.undirected import mirrored, weighted_pairs
from graphward.models.gprgnn import random_coefficients
from graphward.models.layers import AffineLayer, Dropout
from graphward.support.cache import Arrays, Cache
from graphward.support.errors import GraphwardError, check_count, check_number
from graphward.support.fingerprint import code_digest
from graphward.support.memory import require_memory
from graphward.support.progress import progress

_NOISE, _HIDDEN_SHARE, _HEAVIEST, _SYMMETRY = 1.5, 0.2, 3.0, 0.2
_SETTLED = 1e-4
_HELD_OUT, _EPOCHS_A_CHECK, _PATIENCE = 0.1, 10, 8
# An attack's candidates weigh less than this until it takes them up.
_FAINT = 1e-4
_BLOCK = 2048


@dataclass(kw_only=True)
class GPRGAE(Defense):
    """Trains an autoencoder to tell the graph's edges from random ones, and weighs each edge by its verdict.

    It is trained once and without labels, and then reweights the edges of any graph. It adds no edge. The defaults are
    sized for a CPU; the paper has `hidden=128`, `epochs=2000` and `dropout=0.7`. Paper: Lee and Park, ICML 2025.

    Args:
        hidden: The width of the encoder. The perceptron that scores a pair is four times as wide.
        hops: The highest number of propagation steps in the encoder.
        rounds: The most times that the edges are reweighted. Each round embeds the graph that the last one left.
        epochs: The most epochs of training. The weights that do best on a held-out tenth of the nodes are kept.
        dropout: The share of the input features that training drops.
        lr, weight_decay: The learning rate and weight decay of Adam.
        seed: The seed of the training.

    Example:
        >>> from graphward.defenses import GPRGAE
        >>> GPRGAE(epochs=5)(data).edge_weight.shape
        torch.Size([1000])
    """

    sets_weights: ClassVar[bool] = True

    hidden: int = 32
    hops: int = 7
    rounds: int = 5
    epochs: int = 300
    dropout: float = 0.5
    lr: float = 0.01
    weight_decay: float = 1e-4
    seed: int = 0
    state_: dict[str, Tensor] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("hidden", "hops", "rounds", "epochs"):
            check_count(f"defense.{name}", getattr(self, name), 1)
        check_count("defense.seed", self.seed)
        check_number("defense.dropout", self.dropout, 0, 1)
        check_number("defense.lr", self.lr, ends="()")
        check_number("defense.weight_decay", self.weight_decay)

    def check(self, data: Data, inserted: int = 0) -> None:
        if self.state_ is None:
            if (edges := pairs_of(data).shape[1]) == 0:
                raise GraphwardError("defense=gprgae learns from a graph's edges, and this graph has none.")
            size = 4 * self.hidden * (50 * (edges + inserted) + 8 * (self.hops + 3) * data.num_nodes)
            require_memory(size, "Training GPR-GAE", "Lower defense.hidden, or use defense=mend.")

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        x, weight = node_features(data), data.get("edge_weight")
        pairs, weight = weighted_pairs(data.edge_index, None if weight is None else weight.float(), data.num_nodes)
        state = self.state_
        if state is None:
            key = (vars(self), x, pairs, pairs.device.type, code_digest(GPRGAE))
            stored = cache.fetch("gprgae", key, lambda: self._trained(compact(x), pairs))
            state = {name: torch.from_numpy(values) for name, values in stored.items()}
        scores, _ = self.autoencoder(state, x).purify(compact(x), pairs, weight, self.rounds)
        purified = with_weighted_edges(data, *mirrored(pairs, weight * scores))
        return [Candidate(lambda: purified, scores=scores, learned={"state_": state})]

    def autoencoder(self, state: dict[str, Tensor], x: Tensor) -> "Autoencoder":
        with seeded(0):
            network = Autoencoder(x.shape[1], self.hidden, self.hops, self.dropout)
        network.load_state_dict(state)
        return network.to(x.device).requires_grad_(False).eval()

    def _trained(self, x: Matrix, pairs: Tensor) -> Arrays:
        with seeded(self.seed), torch.enable_grad():
            network = Autoencoder(x.shape[1], self.hidden, self.hops, self.dropout).to(pairs.device)
            optimizer = torch.optim.Adam(network.parameters(), self.lr, weight_decay=self.weight_decay, fused=True)
            # The held-out nodes stand for those that arrive later. They stay in the graph without their edges.
            later = torch.rand(x.shape[0], device=pairs.device) < _HELD_OUT
            if (is_later := later[pairs].any(0)).all() or not is_later.any():
                later, is_later = torch.zeros_like(later), torch.zeros_like(is_later)
            known, everyone = pairs[:, ~is_later], torch.arange(len(later), device=pairs.device)
            non_edges = _random_non_edges(pairs, everyone, len(later), pairs.shape[1] // 2)
            judged = [each[:, later[each].any(0) | ~later.any()] for each in (pairs, non_edges)]
            noisy = mirrored(both := torch.cat([pairs, non_edges], dim=1), torch.ones_like(both[0]).float())
            lowest, best, waited = math.inf, {}, 0
            for epoch in progress(range(1, self.epochs + 1), "GPR-GAE", unit="epoch"):
                optimizer.zero_grad()
                _denoising_loss(network.train(), x, known, everyone[~later]).backward()
                optimizer.step()
                if epoch % _EPOCHS_A_CHECK and epoch < self.epochs:
                    continue
                with torch.no_grad():
                    loss = float(network.loss(network.eval().ends(x, *noisy), *judged))
                if not math.isfinite(loss):
                    raise GraphwardError("GPR-GAE's loss is not finite. Lower defense.lr, or scale the features down.")
                if loss < lowest:
                    best = {name: values.cpu().numpy().copy() for name, values in network.state_dict().items()}
                    lowest, waited = loss, 0
                elif (waited := waited + 1) == _PATIENCE:
                    break
        return best


class Autoencoder(nn.Module):
    def __init__(self, in_channels: int, hidden: int, hops: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self.first = Dropout(dropout), AffineLayer(in_channels, hidden)
        self.gamma = nn.Parameter(torch.zeros(hops, hops + 1))
        for k in range(1, hops + 1):
            self.gamma.data[k - 1, : k + 1] = random_coefficients(k + 1)
        self.source = nn.Linear((hops + 1) * hidden, 4 * hidden)
        self.target = nn.Linear((hops + 1) * hidden, 4 * hidden, bias=False)
        self.last = nn.Linear(4 * hidden, 1)

    def ends(self, x: Matrix, edge_index: Tensor, edge_weight: Tensor) -> tuple[Tensor, Tensor]:
        """What each node adds to the perceptron's hidden layer, as the first of a pair and as the second.

        That layer is linear in the two embeddings, so it is applied once for each node and not for each pair.
        """
        matrix = gcn_adjacency(edge_index, edge_weight, x.shape[0], False)
        powers = [self.first.linear(self.dropout(x)) + self.first.bias]
        for _ in self.gamma:
            powers.append(matrix @ powers[-1])
        filtered = torch.tensordot(self.gamma.tril(1), torch.stack(powers), 1)
        embedding = elu(torch.cat([powers[0], *filtered], dim=1))
        return self.source(embedding), self.target(embedding)

    def logits(self, ends: tuple[Tensor, Tensor], pairs: Tensor) -> Tensor:
        """2 x pairs: of (u, v) and of (v, u)."""
        arcs = torch.cat([pairs, pairs.flip(0)], dim=1)
        # Without a gradient, blocks stay in the processor's cache. With one, each would fill a table of all nodes.
        blocks = [arcs] if ends[0].requires_grad else arcs.split(_BLOCK, dim=1)
        hidden = (elu(ends[0].index_select(0, u).add_(ends[1].index_select(0, v)), inplace=True) for u, v in blocks)
        return torch.cat([each @ self.last.weight[0] for each in hidden]).view(2, -1) + self.last.bias

    def loss(self, ends: tuple[Tensor, Tensor], real: Tensor, false: Tensor) -> Tensor:
        logits = self.logits(ends, torch.cat([real, false], dim=1))
        of_real, of_false = logits.split([real.shape[1], false.shape[1]], dim=1)
        entropy = sum(softplus(each).sum() / max(each.numel(), 1) for each in (-of_real, of_false))
        return entropy + _SYMMETRY * logits.sigmoid().diff(dim=0).square().mean()

    def purify(self, x: Matrix, pairs: Tensor, weight: Tensor, rounds: int) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """Each pair's last score, and the `ends` that gave it."""
        current = weight
        for _ in range(rounds):
            ends = self.ends(x, *mirrored(pairs, current))
            scores = self.logits(ends, pairs).sigmoid().mean(0)
            before, current = current.sum(), weight * scores
            if (current.sum() - before).abs() <= _SETTLED * before:
                break
        return scores, ends


def _random_non_edges(pairs: Tensor, among: Tensor, num_nodes: int, count: int) -> Tensor:
    """About `count` random pairs of these nodes that are not among `pairs`."""
    drawn = undirected_pairs(among[torch.randint(len(among), (2, count), device=among.device)], num_nodes)
    return drawn[:, locate(pairs, drawn, num_nodes) < 0]


def _denoising_loss(network: Autoencoder, x: Matrix, pairs: Tensor, nodes: Tensor) -> Tensor:
    """The network sees the graph with random edges added, some of both kinds hidden, and random weights."""
    false = _random_non_edges(pairs, nodes, x.shape[0], math.ceil(_NOISE * pairs.shape[1]))
    shown = torch.cat([pairs, false], dim=1)
    shown = shown[:, torch.rand(shown.shape[1], device=shown.device) >= _HIDDEN_SHARE]
    weight = torch.empty(shown.shape[1], device=shown.device).uniform_(1, _HEAVIEST)
    return network.loss(network.ends(x, *mirrored(shown, weight)), pairs, false)


@stand_in.register
def _(defense: GPRGAE, clean: Data) -> StandIn:
    """A pair weighs its relaxed weight times its score. On weights of 0 and 1 that is the defense itself.

    The gradient runs through every round. Faint pairs are too many for that, and are scored once from outside.
    """
    assert defense.state_ is not None
    x = node_features(clean)
    network, features = defense.autoencoder(defense.state_, x), compact(x)

    def reweighted(edge_index: Tensor, edge_weight: Tensor) -> tuple[Tensor, Tensor]:
        pairs, weight = weighted_pairs(edge_index, edge_weight, len(x))
        present, faint = (weight > _FAINT).nonzero().flatten(), (weight <= _FAINT).nonzero().flatten()
        scores, ends = network.purify(features, pairs[:, present], weight[present], defense.rounds)
        outside = network.logits((ends[0].detach(), ends[1].detach()), pairs[:, faint]).sigmoid().mean(0)
        return mirrored(
            pairs, weight * torch.zeros_like(weight).index_copy(0, present, scores).index_copy(0, faint, outside)
        )

    return reweighted
