"""Sparse randomised smoothing (Bojchevski et al., ICML 2020): a model's majority vote over noisy copies of a graph."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot
from torch_geometric.data import Data

from graphward.classifiers.classifier import Classifier, GraphFunction
from graphward.classifiers.smoothing_bounds import BOUNDS, SmoothingCertificate
from graphward.defenses.base import NoDefense
from graphward.defenses.chain import Step, purifier_and_patch
from graphward.graph.edges import locate, pairs_from_keys, undirected_pairs, unordered_edges
from graphward.graph.reuse import fixed_inputs
from graphward.models.gcn import GCN
from graphward.support.errors import GraphwardError, check_choice, check_count, check_number
from graphward.support.progress import progress
from graphward.training.calling import arguments, forward
from graphward.training.factory import ModelFactory, build
from graphward.training.inference import evaluating

# Each purpose draws from a stream of its own: the votes that certify a class must not be those that chose it.
_PREDICTING, _CERTIFYING, _VALIDATING = range(3)
_VALIDATION_SAMPLES = 4
_MOST_INSERTED = 5_000_000


class Smoothed(nn.Module):
    """Randomised smoothing: predicts by a model's majority vote over noisy copies of the graph, with a certificate.

    Its logits are the logarithms of the shares of the votes. In training it is the model on one noisy graph. It reads
    the graph as undirected and unweighted. Paper: Bojchevski et al., ICML 2020.

    Args:
        in_channels, out_channels: The numbers of features and classes. `Classifier` fills them in, and a trained
            `model` does not need them.
        model: A model's class or factory, which is then trained under noise. It may also be a trained module or a
            fitted `Classifier`.
        defense: Purifiers that run on each noisy graph before the model. They cannot have `auto` settings.
        insert: The probability that the noise inserts each absent edge.
        delete: The probability that the noise deletes each present edge.
        samples: The number of noisy graphs that vote on a prediction.
        certify_samples: The number of further noisy graphs from which a certificate is estimated.
        confidence: The probability with which each node's certificate holds.
        bound: `multi_class` compares a node's class with the best other class, and `two_class` with all other classes
            together.
        seed: The seed of the noise, so that equal graphs give equal answers.

    Example:
        >>> from graphward.classifiers import Smoothed
        >>> smoothed = Smoothed(model=classifier.models[0], samples=10, certify_samples=20)
        >>> graphward.Classifier.trained(smoothed).certify(data).shape
        torch.Size([200])
    """

    hops = None

    def __init__(
        self,
        in_channels: int = 0,
        out_channels: int = 0,
        model: ModelFactory | nn.Module | Classifier = GCN,
        defense: Step | Sequence[Step] | None = None,
        insert: float = 0.001,
        delete: float = 0.4,
        samples: int = 100,
        certify_samples: int = 10_000,
        confidence: float = 0.95,
        bound: str = "multi_class",
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.insert, self.delete = check_number("smoothing.insert", insert), check_number("smoothing.delete", delete)
        if not 0 < insert + delete < 1:
            raise GraphwardError("smoothing.insert and smoothing.delete must add up to more than 0 and less than 1.")
        self.samples = check_count("smoothing.samples", samples, 1)
        self.certify_samples = check_count("smoothing.certify_samples", certify_samples, 1)
        self.confidence = check_number("smoothing.confidence", confidence, 0.5, 1)
        self.bound = check_choice("smoothing.bound", bound, BOUNDS)
        self.seed = check_count("smoothing.seed", seed)
        self.purifier, patch = purifier_and_patch(defense)
        if patch is not None:
            raise GraphwardError("A patch cannot be trained under smoothing. Use a purifier, or defense=none.")
        for step in self.purifier.steps():
            if step.choice_ is None and (names := step.auto_settings()):
                keys = " and ".join(f"defense.{name}" for name in names)
                raise GraphwardError(f"Smoothing purifies graphs without labels. Set {keys}, or use defense=none.")
        if isinstance(model, Classifier):
            model = GraphFunction(model.predict)
        elif not isinstance(model, nn.Module):
            if not (in_channels and out_channels):
                raise GraphwardError("Smoothed takes a trained model=, or is itself built as in Classifier(Smoothed).")
            model = build(model, in_channels, out_channels)
        self.model = model
        self.has_state_dict = getattr(model, "has_state_dict", True)
        self.knows_nodes = getattr(model, "knows_nodes", False)

    # The weights are the model's alone, so that a checkpoint of it loads here, and the reverse.
    def state_dict(self, *args: Any, **options: Any) -> Any:
        return self.model.state_dict(*args, **options)

    def load_state_dict(self, *args: Any, **options: Any) -> Any:
        return self.model.load_state_dict(*args, **options)

    def check(self, data: Data) -> None:
        from graphward.training.fitting import require_plain_training  # Lightning is slow to import

        require_plain_training(self.model, "Training under smoothing")
        self.purifier.check(data, self._inserted(data.num_nodes))
        if callable(check := getattr(self.model, "check", None)):
            check(data)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        if self.training:
            return forward(self.model, self._fresh(x, edge_index))
        votes, beliefs = self._votes(x, edge_index, self.samples, _PREDICTING)
        # The mean belief is less than one vote, so it only breaks ties.
        return ((votes + beliefs / 2).clamp(min=1e-20) / (self.samples + 0.5)).log()

    def training_loss(self, supervised: Callable[[Tensor], Tensor], x: Tensor, edge_index: Tensor) -> Tensor:
        graph = self._fresh(x, edge_index)
        if not hasattr(type(self.model), "training_loss"):
            return supervised(forward(self.model, graph))
        positional, named = arguments(self.model, graph)
        return self.model.training_loss(supervised, *positional, **named)  # type: ignore[operator]

    def validation_logits(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """A full vote after each epoch would cost far more than the training."""
        return self._votes(x, edge_index, _VALIDATION_SAMPLES, _VALIDATING)[1].clamp(min=1e-20).log()

    def certificate(self, x: Tensor, edge_index: Tensor) -> SmoothingCertificate:
        """Draw the votes on the graph of `x` and `edge_index`, and return what they prove."""
        with evaluating(self):
            predicted = self(x, edge_index).argmax(1)
            votes, _ = self._votes(x, edge_index, self.certify_samples, _CERTIFYING)
        return SmoothingCertificate(predicted, votes, self.insert, self.delete, self.confidence, self.bound)

    def certify(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """For each node, a lower bound on the flips that change its class. The flips may lie anywhere in the graph."""
        return self.certificate(x, edge_index).flips

    @torch.no_grad()
    def _votes(self, x: Tensor, edge_index: Tensor, count: int, stream: int) -> tuple[Tensor, Tensor]:
        """Nodes x classes: the votes, and the mean probabilities."""
        graphs = self._noisy(x, edge_index, np.random.default_rng([self.seed, stream]))
        votes: Any = 0
        beliefs: Any = 0
        with fixed_inputs():
            for _ in progress(range(count), "Voting", unit="graph"):
                logits = forward(self.model, next(graphs))
                votes, beliefs = votes + one_hot(logits.argmax(1), logits.shape[1]), beliefs + logits.T.softmax(0).T
        return votes, beliefs / count

    def _fresh(self, x: Tensor, edge_index: Tensor) -> Data:
        return next(self._noisy(x, edge_index, np.random.default_rng(int(torch.randint(2**62, ())))))

    def _noisy(self, x: Tensor, edge_index: Tensor, random: np.random.Generator) -> Iterator[Data]:
        nodes, pairs = len(x), undirected_pairs(edge_index, len(x))
        self._inserted(nodes)
        while True:
            graph = Data(
                x, unordered_edges(noisy_pairs(pairs, nodes, self.insert, self.delete, random)), num_nodes=nodes
            )
            yield graph if isinstance(self.purifier, NoDefense) else self.purifier(graph)

    def _inserted(self, nodes: int) -> int:
        if (count := round(self.insert * nodes * (nodes - 1) / 2)) > _MOST_INSERTED:
            raise GraphwardError(
                f"smoothing.insert={self.insert} would add {count:,} edges to each noisy graph, and the limit is "
                f"{_MOST_INSERTED:,}. Lower it; {2 / nodes:.1g} adds about one for each node."
            )
        return count


def noisy_pairs(pairs: Tensor, num_nodes: int, insert: float, delete: float, random: np.random.Generator) -> Tensor:
    """Each pair changes independently. The cost is linear in the edges that come out."""
    keys = random.choice(num_nodes**2, random.binomial(num_nodes**2, insert), replace=False, shuffle=False)
    drawn = pairs_from_keys(torch.from_numpy(np.sort(keys)).to(pairs.device), num_nodes)
    inserted = drawn[:, (drawn[0] < drawn[1]) & (locate(pairs, drawn, num_nodes) < 0)]
    return torch.cat(
        [pairs[:, torch.from_numpy(random.random(pairs.shape[1]) >= delete).to(pairs.device)], inserted], 1
    )
