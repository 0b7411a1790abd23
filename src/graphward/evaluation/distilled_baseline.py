"""What `Distilled`, which reads no edge, scores in a classifier's place."""

from dataclasses import replace

import torch
from torch import Tensor

from graphward.attacks.base import Trial
from graphward.classifiers import Classifier
from graphward.evaluation.referee import Outcome, Referee
from graphward.graph.labels import has_split, held_out
from graphward.models.distilled import Distilled
from graphward.support.stopwatch import Stopwatch
from graphward.training.recipe import Recipe

_RECIPE = Recipe(input_step=0.25)  # as for model=distilled


def distilled_logits(referee: Referee, outcomes: list[Outcome]) -> Tensor | None:
    """1 x nodes x classes, on the nodes of the outcomes. None if the graph lacks features or labels to train on.

    It is trained once, in the same protocol. Under poisoning that is on the graph with the flips of all outcomes.
    """
    data, threat, first = referee.data, referee.threat, outcomes[0].trial.perturbation
    if data.get("x") is None or not has_split(data) or not (data.train_mask.any() and data.val_mask.any()):
        return None
    if (held_out(data) & (data.train_mask | data.val_mask)).any():
        return None
    flips = torch.cat([each.trial.perturbation.flips for each in outcomes], dim=1)
    flips = flips.unique(dim=1) if threat.stage == "poisoning" and flips.numel() else flips[:, :0]
    classifier = Classifier(Distilled, metric=threat.goal.metric, recipe=_RECIPE, seed=referee.classifier.seeds[0])
    nodes = torch.cat([each.nodes for each in outcomes]).tolist()
    threat = replace(threat, inductive=referee.is_inductive)
    baseline = replace(referee, classifier=classifier, threat=threat, clock=Stopwatch())
    return baseline.outcome(Trial(first.with_flips(flips), 0, nodes)).logits
