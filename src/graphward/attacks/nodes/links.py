"""Which nodes the new ones are linked to. Links are 2 x k: a victim on top, and a new node below."""

import torch
from torch import Tensor

from graphward.attacks.nodes.objective import NodeObjective
from graphward.graph.edges import degrees
from graphward.threats.budget import within_limits

_MISCLASSIFIED, _TAKEN, _UNLIKE = 30.0, 3.0, 4.0


def as_links(victims: Tensor, new: Tensor) -> Tensor:
    """From a row of victims for each new node."""
    return torch.stack([victims.flatten(), new.repeat_interleave(victims.shape[1])])


def allowed(links: Tensor, limits: Tensor | None) -> Tensor:
    """Those that fit the limits at the victims, from the first on."""
    if limits is None or not links.numel():
        return links
    unlimited = torch.nn.functional.pad(limits, (0, int(links.max()) + 1 - len(limits)), value=links.shape[1])
    return links[:, within_limits(links, unlimited)]


def random_links(objective: NodeObjective, new: Tensor, each: int) -> Tensor:
    """Distinct victims for each new node."""
    draws = [torch.randperm(len(objective.nodes), device=new.device)[:each].clone() for _ in new]
    return as_links(objective.nodes[torch.stack(draws)], new)


def defective_links(objective: NodeObjective, logits: Tensor, degree: Tensor, new: Tensor, each: int) -> Tensor:
    """TDGIA's choice: victims of low degree that are still right, with the classes spread evenly over the new nodes."""
    size, each = degree[objective.nodes] + 1.0, min(each, len(objective.nodes))
    belief = objective.victim_logits(logits).softmax(1).gather(1, objective.labels[:, None])[:, 0]
    chosen = ((belief + 2) * (0.9 / size + 0.1 / (size * each).sqrt())).argsort(descending=True)[: len(new) * each]
    chosen = chosen[torch.randperm(len(chosen), device=new.device)]
    classes = torch.nn.functional.one_hot(objective.labels[chosen])
    pace = (classes.cumsum(0) * classes).sum(1) / classes.sum(0)[objective.labels[chosen]]
    dealt = chosen[pace.argsort(stable=True)][torch.arange(len(new) * each, device=new.device) % len(chosen)]
    return as_links(objective.nodes[dealt.view(len(new), each)], new)


def grouped_links(
    objective: NodeObjective,
    logits: Tensor,
    degree: Tensor,
    new: Tensor,
    each: int,
    room: Tensor | None,
    *,
    alike: bool,
    doubt: Tensor,
) -> tuple[Tensor, Tensor]:
    """For each new node, a class and the victims that look cheapest to turn into it. Returns links and classes.

    Args:
        room: The links that each node can still take.
        alike: Prefer victims of one class, since a new node must resemble all of its own to pass a filter.
        doubt: For each victim, a factor on its cost.
    """
    own, margin, rivals = objective.victim_logits(logits), objective.margins(logits), objective.rivals(logits)
    leads = own.gather(1, objective.labels[:, None]) - own
    floor = 0.25 * margin.abs().mean() + 1e-6
    scale = (degree[objective.nodes] + 1.0).sqrt() * doubt / objective.goal.weights(objective.labels).float()
    scale = scale * torch.where(margin < 0, _MISCLASSIFIED, 1)
    costs = (leads.clamp(min=0) + floor) * scale[:, None]
    costs = costs.scatter(1, objective.labels[:, None], torch.inf).T.contiguous()
    easiest = costs.gather(0, rivals[None])[0]
    taken = torch.zeros_like(margin)
    left = torch.full_like(margin, torch.inf) if room is None else room[objective.nodes].float()
    links, classes = [], []
    for node in new.split(1):
        crowding = (1 + _TAKEN * taken).masked_fill_(taken >= left, torch.inf)
        first = (easiest * crowding).argmin()
        cost = costs[rivals[first]] * crowding
        if alike:
            cost = cost * torch.where(objective.labels == objective.labels[first], 1, _UNLIKE)
        price, chosen = cost.topk(min(each, len(cost)), largest=False)
        chosen = chosen[price.isfinite()]
        taken[chosen] += 1
        links.append(as_links(objective.nodes[chosen][None], node))
        classes.append(rivals[first])
    return torch.cat(links, dim=1), torch.stack(classes)


def degrees_with(degree: Tensor, links: Tensor) -> Tensor:
    """Of the graph's own nodes, once they have these links too."""
    return degree + degrees(links[:1], len(degree))


def neighbour_means(x: Tensor, links: Tensor, new: Tensor, weight: Tensor) -> Tensor:
    """For each of the consecutive `new` nodes, the mean features of its victims, each with its node's weight."""
    place, share = links[1] - new[0], weight[links[0], None]
    sums = x.new_zeros(len(new), x.shape[1]).index_add_(0, place, x[links[0]] * share)
    return sums / x.new_zeros(len(new), 1).index_add_(0, place, share).clamp(min=1e-12)
