"""`siege` on features and by injection. A linear fit to the classifier's answers guesses, and queries decide.

One query tests a guess for many nodes at once, and each is credited with what happens at and beside it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from graphward.attacks.base import Problem, UsesLabels
from graphward.attacks.nodes.base import NodeAttack, Search, Task
from graphward.attacks.nodes.copies import copies
from graphward.attacks.nodes.feature_steps import edited_rows, injected_rows
from graphward.attacks.nodes.links import degrees_with, grouped_links, neighbour_means
from graphward.attacks.nodes.objective import NodeObjective
from graphward.attacks.surrogate import believed_labels, evidence_of
from graphward.classifiers.oracle import Oracle
from graphward.defenses.base import NoDefense
from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.edges import degrees, pairs_of
from graphward.support.errors import GraphwardError
from graphward.support.progress import progress
from graphward.threats import Perturbation
from graphward.threats.feature_space import dense_features

_FITTED_NODES, _FITTING_STEPS = 20_000, 12
_WAVES = 4
_BLENDS = (0.0, 0.3, 0.5, 0.65, 0.8, 0.9)  # the share of a new node's features that imitates its victims


@dataclass(kw_only=True)
class NodeSiege(NodeAttack, UsesLabels):
    """What `Siege` runs under a budget on features or new nodes. `Siege` has checked the settings."""

    adapts: ClassVar[bool] = True
    aims_at_classes: ClassVar[bool] = True

    labels: str = "ground_truth"
    effort: int = 3

    def prepared(self, problem: Problem) -> Search:
        if (victim := problem.victim) is None:
            raise GraphwardError(
                "Siege attacks a classifier. Call graphward.evaluate(classifier, data, Siege(), threat)."
            )
        labels = believed_labels(victim, problem.graph, self.reads_test_labels)
        x = dense_features(problem.graph)
        slopes = linear_fit(x, evidence_of(victim, problem.graph).float().clamp(-1e3, 1e3))

        def search(task: Task) -> Perturbation:
            objective = NodeObjective.at(task.victims, labels, problem.goal, "probability_margin", 1)
            queries = _Queries(problem, objective, task, x, slopes)
            for _ in progress(
                (_edits if task.budget.kind == "features" else _injections)(queries, self.effort), "Siege"
            ):
                if len(objective.nodes) == 1 and objective.margins(queries.best_logits) < -queries.softness:
                    break
            return queries.best

        return search


def linear_fit(x: Tensor, answers: Tensor) -> Tensor:
    """Features x classes: least squares by a few conjugate gradient steps, whose early end acts as a ridge."""
    sample = torch.randperm(len(x), device=x.device)[:_FITTED_NODES]
    x = x[sample].sub_(x.mean(0))
    residual = x.T @ answers[sample]
    slopes, direction = torch.zeros_like(residual), residual
    for _ in range(min(_FITTING_STEPS, x.shape[1])):
        image, size = x @ direction, residual.square().sum(0)
        step = size / image.square().sum(0).clamp(min=1e-20)
        slopes, residual = slopes + step * direction, residual - step * (x.T @ image)
        direction = residual + residual.square().sum(0) / size.clamp(min=1e-20) * direction
    return slopes


class _Queries:
    """Asks the classifier, and remembers the most harmful graph."""

    def __init__(self, problem: Problem, objective: NodeObjective, task: Task, x: Tensor, slopes: Tensor) -> None:
        self.problem, self.objective, self.task, self.x, self.slopes = problem, objective, task, x, slopes
        self.most = -torch.inf
        self.ask(Perturbation.of(problem.graph, problem.graph.edge_index[:, :0]))
        self.softness = 0.3 * objective.margins(self.best_logits).abs().mean() + 1e-6

    def ask(self, perturbation: Perturbation) -> Tensor:
        assert self.problem.victim is not None
        oracle = Oracle(self.problem.victim, perturbation.apply(self.problem.graph))
        if len(self.objective.nodes) > 1:
            oracle.patch = None  # which would cost a pass for each node; the result is judged with it
        own = oracle.logits(self.objective.nodes).mean(0)
        logits = own.new_zeros(len(self.x), own.shape[1]).index_copy_(0, self.objective.nodes, own)
        if (damage := self.objective.damage(logits)) > self.most:
            self.best, self.best_logits, self.most = perturbation, logits, damage
        return logits

    def success(self, logits: Tensor) -> Tensor:
        """For each node, a smooth indicator that it is misclassified, times its weight in the metric."""
        wrong = torch.sigmoid(-self.objective.margins(logits) / self.softness) * self.objective.goal.weights(
            self.objective.labels
        )
        return self.x.new_zeros(len(self.x)).index_copy_(0, self.objective.nodes, wrong.float())


def _edits(queries: _Queries, effort: int) -> Iterator[None]:
    """Each round, some nodes edit their features to be misclassified or to mislead neighbours. Useful edits stay."""
    objective, task, graph = queries.objective, queries.task, queries.problem.graph
    nodes, rounds = task.controlled, 12 * effort
    spread = gcn_adjacency(queries.problem.view.edge_index, None, len(queries.x))
    rows = clean = queries.x[nodes]
    logits = queries.best_logits
    for turn in range(rounds):
        # The first round asks whether the classifier reads a node by itself, and the second by its surroundings.
        own_share = 1.0 - turn if turn < 2 else float(torch.rand(())) ** 2
        classes, nearness = logits.shape[1], torch.sigmoid(-objective.margins(logits).abs() / (2 * queries.softness))
        rivals = objective.rivals(logits + (turn > 1) * queries.softness * torch.randn_like(logits))
        pull = (one_hot(rivals, classes) - one_hot(objective.labels, classes)) * (nearness[:, None] + 1e-3)
        wanted = self_only = logits.new_zeros(logits.shape).index_copy_(0, objective.nodes, pull.to(logits)).float()
        wanted = torch.lerp(spread @ (spread @ wanted), self_only, 0.99 * own_share)
        moving = (
            torch.rand(len(nodes), device=nodes.device) < (1 if turn < 2 else max(0.3, 3 / len(nodes)))
        ).nonzero()[:, 0]
        direction = wanted[nodes[moving]] @ queries.slopes.T
        direction *= 1 + (turn > 1) * 0.5 * torch.rand_like(direction)
        tried = rows.index_copy(0, moving, edited_rows(task, clean[moving], direction))
        after = queries.ask(Perturbation.of_features(graph, nodes, tried))
        if turn > 1 and len(objective.nodes) > 1:
            gain = (queries.success(after) - queries.success(logits))[:, None]
            helped = torch.lerp(spread @ gain, gain, own_share)[nodes] > 0
            after = queries.ask(Perturbation.of_features(graph, nodes, tried := torch.where(helped, tried, rows)))
        if turn == 0 or queries.success(after).sum() > queries.success(logits).sum():
            rows, logits = tried, after
        yield


def _injections(queries: _Queries, effort: int) -> Iterator[None]:
    """New nodes come in waves, each aimed at victims that are still right. Then the least useful are moved."""
    objective, task, problem, x = queries.objective, queries.task, queries.problem, queries.x
    count, old = task.budget.injected or 0, len(x)
    degree, doubt = degrees(pairs_of(problem.view), old), torch.ones_like(objective.labels).float()
    rows = injected_rows(task.space, x.mean(0).expand(count, -1), x.mean(0).expand(count, -1))
    links, credit, logits = objective.nodes.new_empty(2, 0), x.new_zeros(count), queries.best_logits
    waves = [wave for wave in torch.arange(count, device=x.device).tensor_split(_WAVES) if len(wave)]
    has_filter = problem.victim is not None and not isinstance(problem.victim.purifier, NoDefense)
    for turn in range(len(waves) + 2 * effort):
        is_first = turn < len(waves)
        places = waves[turn] if is_first else (credit * (1 + torch.rand_like(credit))).argsort()[: len(waves[0])]
        others = links[:, ~torch.isin(links[1], old + places)]
        before = logits if is_first else queries.ask(Perturbation.of_injection(problem.graph, rows, others))
        room = None if problem.limits is None else problem.limits - degrees(others[:1], old)
        chosen = objective, before, degrees_with(degree, others), old + places, task.budget.edges_each, room
        noise = 1 + (not is_first) * torch.rand_like(doubt)
        own, classes = grouped_links(*chosen, alike=has_filter and turn % 3 != 2, doubt=doubt * noise)
        tried_links = torch.cat([others, own], dim=1)
        tried, gains = _best_blends(queries, rows, places, own, classes, tried_links, queries.success(before))
        after = queries.ask(Perturbation.of_injection(problem.graph, tried, tried_links))
        # A victim that a link did not move may sit behind a filter, or have been given up too early.
        unmoved = objective.margins(after) > objective.margins(before) - 0.1 * queries.softness
        doubt = doubt * torch.where(unmoved & torch.isin(objective.nodes, own[0]), 2, 1)
        if is_first or queries.success(after).sum() > queries.success(logits).sum():
            rows, links, logits = tried, tried_links, after
            credit[places] = gains
        else:
            credit[places] *= 1.5
        yield
    queries.ask(copies(problem, objective, task.budget, x, queries.slopes))


def _best_blends(
    queries: _Queries, rows: Tensor, places: Tensor, own: Tensor, classes: Tensor, links: Tensor, before: Tensor
) -> tuple[Tensor, Tensor]:
    """The new nodes at `places` try blends of their class and their victims' features. Returns all rows, and gains."""
    space, x = queries.task.space, queries.x
    new = torch.arange(len(x), len(x) + len(rows), device=x.device)
    around = neighbour_means(x, own, new, x.new_ones(len(x)))[places]
    labels = x.new_zeros(len(x), queries.slopes.shape[1]).index_put_(
        (queries.objective.nodes, queries.objective.labels), x.new_ones(())
    )
    pull = one_hot(classes, labels.shape[1]) - neighbour_means(labels, own, new, x.new_ones(len(x)))[places] / 2
    direction = pull @ queries.slopes.T
    extreme = torch.where(direction > 0, space.high, space.low)
    best, gains = rows, x.new_full((len(places),), -torch.inf)
    for share in _BLENDS:
        scores = torch.lerp(normalize(direction, p=torch.inf), normalize(around, p=torch.inf), share)
        tried = rows.index_copy(0, places, injected_rows(space, torch.lerp(extreme, around, share), scores))
        change = queries.success(queries.ask(Perturbation.of_injection(queries.problem.graph, tried, links))) - before
        gain = x.new_zeros(len(rows)).index_add_(0, own[1] - len(x), change[own[0]])[places]
        best = best.index_copy(0, places, torch.where((gain > gains)[:, None], tried[places], best[places]))
        gains = torch.maximum(gains, gain)
    return best, gains
