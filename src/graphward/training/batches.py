"""Whether a graph fits in one batch, and the answers of a model on one that does not."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing

from graphward.graph.sampling import NeighbourSampler
from graphward.support.memory import memory_limit
from graphward.support.progress import progress
from graphward.training.calling import forward

_ALWAYS_FITS = 10**7  # edges
_SHARE_OF_MEMORY = 0.7
# In bytes: for each edge, and for each node and unit of the widest layer.
_TRAINING, _PREDICTION = (110, 40), (70, 16)
_BATCH_EDGES = 2**22


def hops_of(model: nn.Module) -> int | None:
    """As the model declares them, or else one for each of PyG's layers. None if it may look any distance."""
    if hasattr(model, "hops"):
        return model.hops if type(model.hops) is int else None
    return sum(getattr(layer, "K", 1) for layer in model.modules() if isinstance(layer, MessagePassing)) or None


def needs_batches(model: nn.Module, data: Data, training: bool) -> bool:
    """Whether the whole graph would not fit in memory, and the model can do without it."""
    if data.num_edges < _ALWAYS_FITS or type(getattr(model, "hops", None)) is not int or "factored" in data:
        return False
    per_edge, per_unit = _TRAINING if training else _PREDICTION
    widest = max((min(weight.shape) for weight in model.parameters() if weight.dim() == 2), default=1)
    device = data.edge_index.device
    limit = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else memory_limit()
    features = 0 if data.get("x") is None or data.x.layout != torch.strided else data.x.nbytes
    return features + per_edge * data.num_edges + per_unit * widest * data.num_nodes > _SHARE_OF_MEMORY * limit


def all_logits(model: nn.Module, data: Data) -> Tensor:
    """As `forward`, and in batches of nodes where the graph does not fit."""
    return batched_logits(model, data) if needs_batches(model, data, training=False) else forward(model, data)


def batched_logits(model: nn.Module, data: Data) -> Tensor:
    """Exact: each batch has all the edges that its nodes depend on."""
    sampler, hops = NeighbourSampler(data), hops_of(model) or 1
    # Only a model that reads the graph through Â can take the outermost degrees from the weights of loops.
    hops += not vars(type(model)).get("aggregates_linearly")
    work = torch.ones_like(sampler.degrees)
    for _ in range(hops):
        work = torch.ones_like(work).index_add_(0, data.edge_index[1], work[data.edge_index[0]])
    batch = (work.double().clamp(max=data.num_edges).cumsum(0) // _BATCH_EDGES).unique_consecutive(return_counts=True)[
        1
    ]
    batches = torch.arange(data.num_nodes, device=work.device).split(batch.tolist())
    return torch.cat(
        [
            forward(model, sampler.around(nodes, [None] * hops))[: len(nodes)].clone()
            for nodes in progress(batches, "Predicting", unit="batch")
        ]
    )
