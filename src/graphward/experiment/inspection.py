"""A trained victim's logits for single nodes, under a few flips."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.defenses.base import NoDefense, Purifier
from graphward.defenses.patch import Patch
from graphward.graph.edges import pairs_of, toggled, with_pairs
from graphward.graph.reuse import fixed_inputs
from graphward.graph.subgraphs import Subgraphs
from graphward.support.progress import progress
from graphward.training.evaluation import predict


@dataclass
class Inspector:
    """The patch cuts a node's edges first, then the purifier, whose settings are all given, runs on what is left."""

    clean: Data
    subgraphs: Subgraphs
    models: Sequence[nn.Module]
    purifier: Purifier
    patch: Patch | None = None

    def logits(self, flips: Tensor, nodes: list[int]) -> Tensor:
        """Repeats x nodes x classes. Each node is classified on a graph that is patched for it alone."""
        cuts = {node: cut for node in nodes if (cut := self.cut(flips, node)).numel()}
        unpatched = [node for node in nodes if node not in cuts]
        logits = dict(zip(unpatched, self._forward(flips, unpatched).unbind(1), strict=True)) if unpatched else {}
        for node, cut in progress(cuts.items(), "Patching", unit="node") if len(cuts) > 1 else cuts.items():
            logits[node] = self._forward(toggled(flips, cut, self.clean.num_nodes), [node])[:, 0]
        return torch.stack([logits[node] for node in nodes], dim=1).cpu()

    def cut(self, flips: Tensor, node: int) -> Tensor:
        """The pairs that the patch removes for this node."""
        if self.patch is None:
            return flips[:, :0]
        neighbours = torch.from_numpy(self.subgraphs.neighbours(node, flips.numpy())).long()
        anchors = neighbours[self.patch.is_anchor[neighbours]]
        return torch.stack([torch.full_like(anchors, node), anchors])

    def _forward(self, flips: Tensor, nodes: list[int]) -> Tensor:
        hops = getattr(self.models[0], "hops", None)
        if len(nodes) == 1 and hops is not None and isinstance(self.purifier, NoDefense):
            graph, place = self.subgraphs.around(nodes[0], flips.numpy(), hops)
            nodes = [place]
        else:
            pairs = pairs_of(self.clean)
            graph = self.purifier(with_pairs(self.clean, toggled(pairs, flips.to(pairs.device), self.clean.num_nodes)))
        with fixed_inputs():
            return torch.stack([predict(model, graph)[nodes] for model in self.models])
