"""Gradient attacks by new nodes: PGD (Zheng et al., 2021), TDGIA (Zou et al., 2021) and AGIA (Chen et al., 2022)."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from graphward.attacks.base import Problem
from graphward.attacks.nodes.base import Task
from graphward.attacks.nodes.feature_steps import injected_rows
from graphward.attacks.nodes.gradient_attack import CHECK_EVERY, GradientNodeAttack
from graphward.attacks.nodes.links import (
    allowed,
    as_links,
    defective_links,
    degrees_with,
    grouped_links,
    neighbour_means,
    random_links,
)
from graphward.attacks.nodes.objective import NodeObjective
from graphward.attacks.nodes.relaxed_features import AttackedModel, RelaxedFeatures, gradient
from graphward.graph.edges import degrees, pairs_of
from graphward.support.errors import NoGradientError, check_count, check_number
from graphward.support.progress import progress
from graphward.threats import Perturbation

_MEMORY = 0.9  # of the gradients that choose binary features
_FIRST_HOMOPHILY, _ALL_KEPT, _TOO_FEW_KEPT = 0.25, 0.95, 0.75


class Injection:
    """The new nodes of one search, and the most harmful state of them that the real classifier has confirmed."""

    def __init__(
        self, attacked: AttackedModel, objective: NodeObjective, task: Task, problem: Problem, homophily: float | str
    ) -> None:
        count, old = task.budget.injected or 0, len(attacked.x)
        self.new = torch.arange(old, old + count, device=objective.nodes.device)
        self.view, self.objective, self.space = RelaxedFeatures(attacked, self.new), objective, task.space
        self.each, self.limits = min(task.budget.edges_each, len(objective.nodes)), problem.limits
        self.degree = degrees(pairs_of(problem.view), old)
        self.tunes_homophily = homophily == "auto" and attacked.purifies
        weight = float(_FIRST_HOMOPHILY * self.tunes_homophily if homophily == "auto" else homophily)
        self.homophily = torch.full((count,), weight, device=self.new.device)
        self.scores = torch.zeros_like(self.view.rows)
        self.needs_gradient = problem.victim is not None  # until one is seen
        self.best, self.most = (self.view.rows, self.view.links), -torch.inf

    def link(self, links: Tensor) -> None:
        self.view.link(links := allowed(links, self.limits))
        weight = degrees_with(self.degree, links).clamp(min=1).rsqrt()
        self.around = neighbour_means(self.view.attacked.x, links, self.new, weight)

    def start_at_neighbour_mean(self, places: slice) -> None:
        """Start these new nodes as the mean of their victims."""
        self.view.set(places, injected_rows(self.space, self.around[places], self.around[places]))

    def ascend(self, places: slice, epochs: int, loss_of: Callable[[Tensor], Tensor], smooth: bool = False) -> None:
        """Raise the loss by the features of these new nodes: by sign steps, or if `smooth` by Adam on their arcsine."""
        view, space = self.view, self.space
        middle, half = (space.high + space.low) / 2, (space.high - space.low) / 2
        real, has_binary = view.rows[places].clone(), bool(space.binary.any())
        angle = ((real - middle) / half.clamp(min=1e-12)).clamp(-0.99, 0.99).asin()
        adam = torch.optim.Adam([angle], lr=min(10 / epochs, 0.5), maximize=True, eps=1e-12) if smooth else None
        if not view.takes_links:  # they count only once the purifier has weighed them
            view.query()
        has_homophily = bool(self.homophily.any())
        for step in progress(range(epochs), "Injection", unit="step"):
            rows = view.rows[places].detach().requires_grad_()
            slope = gradient(loss_of(view.logits(places, rows)), rows)
            if self.needs_gradient and view.links.numel() and not slope.any():
                raise NoGradientError("The model has no gradient in a new node's features. Use attack=siege.")
            self.needs_gradient = False
            if has_homophily:
                likeness = cosine_similarity(rows, self.around[places]) * self.homophily[places]
                slope = slope + gradient(likeness.sum() / len(self.new), rows)
            if adam is None:
                size = max(1 - step / epochs, 0.1) * min(10 / epochs, 1)
                real = real.addcmul_(slope.sign(), half, value=size).clamp_(space.low, space.high)
            else:
                angle.grad = slope * half * angle.cos()
                adam.step()
                real = torch.addcmul(middle, half, angle.sin())
            if has_binary:
                self.scores[places] = _MEMORY * self.scores[places] + normalize(slope, eps=1e-30)
            view.set(places, injected_rows(space, real, self.scores[places]))
            if (epochs - 1 - step) % CHECK_EVERY == 0:
                self.check()

    def check(self) -> Tensor:
        """Ask the real classifier. A new node gets more homophily if it loses its edges, and less if not."""
        logits, kept = self.view.query()
        if (damage := self.objective.damage(logits)) > self.most:
            self.best, self.most = (self.view.rows.clone(), self.view.links), damage
        if self.tunes_homophily:
            place = self.view.links[1] - self.new[0]
            share = torch.ones_like(self.homophily).scatter_reduce_(0, place, kept.float(), "mean", include_self=False)
            self.homophily *= torch.where(share < _TOO_FEW_KEPT, 2, torch.where(share > _ALL_KEPT, 0.6, 1))
        return logits


@dataclass(kw_only=True)
class InjectionAttack(GradientNodeAttack):
    """The base of the gradient attacks that add new nodes and link them to the victims.

    The new nodes get features of the same kind and range as the graph's own. These attacks also take the arguments of
    `GradientNodeAttack`.

    Args:
        homophily: The weight λ of the HAO term (Chen et al., 2022), which makes a new node's features resemble those of
            its neighbours. `auto` is 0, unless the attacker knows of a purifier. Then each new node's weight starts at
            0.25, and rises while the purifier cuts its edges.
    """

    kinds: ClassVar[tuple[str, ...]] = ("injection",)

    homophily: float | str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.homophily != "auto":
            check_number("attack.homophily", self.homophily)

    @abstractmethod
    def inject(self, injection: Injection) -> None: ...

    def optimise(self, attacked: AttackedModel, objective: NodeObjective, task: Task, problem: Problem) -> Perturbation:
        self.inject(injection := Injection(attacked, objective, task, problem, self.homophily))
        return Perturbation.of_injection(attacked.graph, *injection.best)


@dataclass(kw_only=True)
class InjectionPGD(InjectionAttack):
    """Links new nodes to random victims, and chooses their features by projected gradient ascent.

    It takes the arguments of `InjectionAttack`. Paper: Zheng et al., NeurIPS 2021.

    Example:
        >>> from graphward.attacks import InjectionPGD
        >>> perturbation = InjectionPGD(epochs=5)(data, graphward.Budget(injected=4, edges_each=3))
        >>> perturbation.injected, len(perturbation)
        (4, 12)
    """

    def inject(self, injection: Injection) -> None:
        injection.link(random_links(injection.objective, injection.new, injection.each))
        injection.start_at_neighbour_mean(slice(None))
        injection.ascend(slice(None), self.epochs, injection.objective.loss)


@dataclass(kw_only=True)
class TDGIA(InjectionAttack):
    """Adds new nodes in rounds, and links them to victims of low degree that are still classified correctly.

    Each round optimises its nodes' features with Adam for `epochs` steps. It raises `loss`, which is not the paper's
    own loss. It also takes the arguments of `InjectionAttack`. Paper: Zou et al., 2021.

    Args:
        rounds: The number of rounds over which the new nodes are divided.

    Example:
        >>> from graphward.attacks import TDGIA
        >>> TDGIA(rounds=2, epochs=5)(data, graphward.Budget(injected=4, edges_each=3)).injected
        4
    """

    rounds: int = 5
    epochs: int = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("attack.rounds", self.rounds, 1)

    def inject(self, injection: Injection) -> None:
        objective, view, count = injection.objective, injection.view, len(injection.new)
        size = -(-count // self.rounds)
        for start in range(0, count, size):
            places, degree = slice(start, start + size), degrees_with(injection.degree, view.links)
            links = defective_links(objective, view.query()[0], degree, injection.new[places], injection.each)
            injection.link(torch.cat([view.links, links], dim=1))
            injection.start_at_neighbour_mean(slice(start, None))
            injection.ascend(places, self.epochs, objective.loss, smooth=True)


@dataclass(kw_only=True)
class AGIA(InjectionAttack):
    """Adds new nodes, and optimises their features and their edges in turn, both by gradient.

    It starts from victims that are near to one class, where the paper starts from random ones. It projects the edges'
    weights onto each new node's budget, where the paper penalises their sum. It also takes the arguments of
    `InjectionAttack`. Paper: Chen et al., 2022.

    Args:
        rounds: How many times the edges are chosen again.
        candidates: How many victims each new node considers in a round, beside those that it is linked to.
        epochs: The number of steps each time the features are optimised. The edges get half as many.

    Example:
        >>> from graphward.attacks import AGIA
        >>> AGIA(rounds=1, epochs=4)(data, graphward.Budget(injected=4, edges_each=3)).injected
        4
    """

    rounds: int = 2
    candidates: int = 200
    epochs: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("attack.rounds", self.rounds, 1)
        check_count("attack.candidates", self.candidates, 1)

    def inject(self, injection: Injection) -> None:
        objective, view, everyone = injection.objective, injection.view, slice(None)
        alike = bool(injection.homophily.any())
        chosen = objective, view.query()[0], injection.degree, injection.new, injection.each, injection.limits
        injection.link(grouped_links(*chosen, alike=alike, doubt=torch.ones_like(objective.labels))[0])
        injection.start_at_neighbour_mean(everyone)
        injection.ascend(everyone, self.epochs, objective.loss)
        for _ in range(self.rounds if len(objective.nodes) > injection.each and view.takes_links else 0):
            try:
                injection.link(self._rewired(injection))
            except NoGradientError:  # in the edge weights; the features had one
                return
            injection.ascend(everyone, self.epochs, objective.loss)

    def _rewired(self, injection: Injection) -> Tensor:
        objective, view, new = injection.objective, injection.view, injection.new
        place = torch.zeros_like(injection.degree).index_copy_(
            0, objective.nodes, torch.arange(len(objective.nodes)).to(new)
        )
        width = min(injection.each + self.candidates, len(objective.nodes))
        victims, weights, directions = [], [], normalize(view.attacked.x[objective.nodes])
        for node, row, homophily in zip(new, view.rows, injection.homophily, strict=True):
            draw = torch.rand(len(objective.nodes), device=new.device)
            if homophily:  # only an edge to a similar node would pass a filter
                draw = 0.5 + directions @ normalize(row, dim=0) / 4
            priority, chosen = draw.index_fill_(0, place[view.links[0, view.links[1] == node]], 2).topk(width)
            victims.append(objective.nodes[chosen])
            weights.append((priority == 2).float())
        candidates, weight = as_links(torch.stack(victims), new), torch.stack(weights)
        graph = copy.copy(view.with_links(candidates))
        others = graph.get("edge_weight", torch.ones_like(graph.edge_index[0]).float())[: -2 * weight.numel()]
        for _ in progress(range(steps := -(-self.epochs // 2)), "Edges", unit="step"):
            graph.edge_weight = torch.cat([others, weight.requires_grad_().flatten().repeat(2)])
            slope = gradient(objective.loss(view.logits(slice(0), view.rows[:0], graph)), weight)
            slope = slope / slope.abs().amax(1, keepdim=True).clamp(min=1e-30)
            weight = _project_rows(weight.detach() + min(10 / steps, 1) * slope, injection.each)
        return as_links(torch.stack(victims).gather(1, weight.topk(injection.each).indices), new)


def _project_rows(weight: Tensor, most: int) -> Tensor:
    """Each row projected onto [0, 1] with a sum of `most` at most, by bisection on a shift."""
    low, high = torch.zeros_like(weight[:, :1]), weight.amax(1, keepdim=True).clamp(min=0)
    for _ in range(12):
        middle = (low + high) / 2
        over = (weight - middle).clamp_(0, 1).sum(1, keepdim=True) > most
        low, high = torch.where(over, middle, low), torch.where(over, high, middle)
    return (weight - high).clamp_(0, 1)
