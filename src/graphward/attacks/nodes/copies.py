"""An injection of copies of real nodes, for a classifier on which each link has a bounded effect and several add up."""

import torch
from torch import Tensor

from graphward.attacks.base import Problem
from graphward.attacks.losses import margins
from graphward.attacks.nodes.links import as_links
from graphward.attacks.nodes.objective import NodeObjective
from graphward.classifiers.oracle import Oracle
from graphward.threats import Budget, Perturbation

_CANDIDATES = 100  # for each class
_MOST_WORK, _MOST_TRIES = 3_000_000, 1000  # of the search for how many copies each class gets

Option = tuple[int, int, int, float]  # the links that turn a victim into a class, the victim, the class, its worth


def copies(problem: Problem, objective: NodeObjective, budget: Budget, x: Tensor, slopes: Tensor) -> Perturbation:
    """One query for each class tells what a link to its surest node does to each victim. The cheapest go first."""
    graph, count, classes = problem.graph, budget.injected or 0, slopes.shape[1]

    def logits(rows: Tensor, links: Tensor) -> Tensor:
        assert problem.victim is not None
        oracle = Oracle(problem.victim, Perturbation.of_injection(graph, rows, links).apply(graph))
        oracle.patch = None  # which would cost a pass for each node
        return oracle.logits().mean(0)

    likely = (x @ slopes).topk(min(_CANDIDATES, len(x)), dim=0).indices.unique()
    answers = logits(x[likely], graph.edge_index[:, :0])
    alone = answers[len(x) :].float().clamp(-1e6, 1e6)
    surest = x[likely[[int(margins(alone, likely.new_full((len(alone),), each)).argmax()) for each in range(classes)]]]

    def lead(answers: Tensor, rival: int) -> Tensor:
        own = objective.victim_logits(answers)
        return own.gather(1, objective.labels[:, None])[:, 0] - own[:, rival]

    options: list[Option] = []
    worth, everyone = (
        objective.goal.weights(objective.labels),
        as_links(objective.nodes[None], objective.nodes.new_tensor([len(x)])),
    )
    for rival in range(classes) if objective.goal.target_class is None else [int(objective.goal.target_class)]:
        step = lead(answers, rival) - lead(logits(surest[rival : rival + 1], everyone), rival)
        needed = (lead(answers, rival) / step).floor() + 1
        most = count if problem.limits is None else problem.limits[objective.nodes].clamp(max=count)
        fits = (step > 0) & (needed <= most) & (objective.margins(answers) > 0)
        found = zip(needed[fits].long().tolist(), objective.nodes[fits].tolist(), worth[fits].tolist(), strict=True)
        options += [(links, node, rival, value) for links, node, value in found]
    options.sort(key=lambda option: option[0] / option[3])
    shares, bought = _best_shares(options, count, classes, budget.edges_each)
    starts, dealt, pairs = torch.tensor([0, *shares]).cumsum(0).tolist(), [0] * classes, []
    for links, node, rival, _ in bought:
        pairs += [(node, len(x) + starts[rival] + (dealt[rival] + turn) % shares[rival]) for turn in range(links)]
        dealt[rival] += links
    rows = surest.repeat_interleave(objective.nodes.new_tensor(shares), dim=0)
    return Perturbation.of_injection(graph, rows, objective.nodes.new_tensor(pairs).view(-1, 2).T)


def _best_shares(options: list[Option], count: int, classes: int, each: int) -> tuple[list[int], list[Option]]:
    """How many copies each class gets, by hill climbing; and the options that they pay for."""

    def buy(shares: list[int]) -> tuple[float, list[Option]]:
        left, bought = [share * each for share in shares], dict[int, Option]()
        for option in options:
            links, node, rival, _ = option
            if node not in bought and links <= min(shares[rival], left[rival]):
                bought[node], left[rival] = option, left[rival] - links
        return sum(option[3] for option in bought.values()), list(bought.values())

    shares = [(count + rival) // classes for rival in range(classes)]
    best = buy(shares)
    for _ in range(min(_MOST_TRIES, _MOST_WORK // len(options)) if options else 0):
        giver, taker = torch.randint(classes, (2,)).tolist()
        tried, moved = list(shares), int(torch.randint(shares[giver] + 1, ()))
        tried[giver] -= moved
        tried[taker] += moved
        if (found := buy(tried))[0] >= best[0]:
            shares, best = tried, found
    return shares, best[1]
