"""Projected gradient ascent on the features of the nodes that an attacker controls."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from graphward.attacks.base import Problem
from graphward.attacks.nodes.base import Task
from graphward.attacks.nodes.feature_steps import box, with_bits
from graphward.attacks.nodes.gradient_attack import CHECK_EVERY, GradientNodeAttack
from graphward.attacks.nodes.objective import NodeObjective
from graphward.attacks.nodes.relaxed_features import AttackedModel, RelaxedFeatures, gradient
from graphward.support.errors import NoGradientError
from graphward.support.progress import progress
from graphward.threats import Perturbation

_BLOCKS = 6
_FEW_NODES = 20


@dataclass(kw_only=True)
class FeaturePGD(GradientNodeAttack):
    """Changes the features of the attacker's nodes by projected gradient ascent. It changes no edge.

    Real features take steps along the sign of their gradient, within `Budget.radius`. Of the binary features, each step
    flips the `Budget.bits` that have the largest gradient. It takes the arguments of `GradientNodeAttack`.

    Example:
        >>> from graphward.attacks import FeaturePGD
        >>> attacked = FeaturePGD(epochs=6, surrogates=1)(data, graphward.Budget(bits=2)).apply(data)
        >>> int((attacked.x != data.x).sum(1).max())
        2
    """

    kinds: ClassVar[tuple[str, ...]] = ("features",)

    epochs: int = 36
    surrogates: int = 4  # which bits one small model leans on is largely chance
    hidden: int = 16

    def optimise(self, attacked: AttackedModel, objective: NodeObjective, task: Task, problem: Problem) -> Perturbation:
        """Where bits flip, each step moves one block of the nodes, so that neighbours can react to each other.

        The gradient is taken halfway along a node's present flips, which values those on a par with the others.
        """
        view = RelaxedFeatures(attacked, task.controlled)
        clean, binary = view.rows.clone(), task.columns & task.space.binary & bool(task.budget.bits)
        block_count = min(_BLOCKS, self.epochs) if binary.any() and len(clean) > _FEW_NODES else 1
        radius = task.budget.radius if (task.columns & task.space.real).any() else None
        low, high = box(task, clean) if radius else (clean, clean)
        blocks: list[Tensor] = []
        # Bits that all move at once may swing back and forth, so they are checked more often.
        every = 2 if binary.any() and block_count == 1 else CHECK_EVERY
        best, most, has_gradient = clean, -torch.inf, False
        for step in progress(range(self.epochs), "Features", unit="step"):
            blocks = blocks or list(torch.randperm(len(clean), device=clean.device).tensor_split(block_count))
            places = blocks.pop() if block_count > 1 else slice(None)
            now, before = view.rows[places], clean[places]
            rows = (torch.lerp(now, before, binary / 2) if binary.any() else now.detach()).requires_grad_()
            slope = gradient(objective.loss(view.logits(places, rows)), rows)
            has_gradient = has_gradient or bool(slope.any())
            if radius:  # in steps from the whole of it down to a small part; the box takes the bits back
                size = radius * max(1 - step / self.epochs, 0.2) ** 2
                before = now.add(slope.sign(), alpha=size).clamp_(low[places], high[places])
            view.set(places, with_bits(task, before, slope))
            if (self.epochs - 1 - step) % every == 0 and (damage := objective.damage(view.query()[0])) > most:
                best, most = view.rows.clone(), damage
        if not has_gradient and problem.victim is not None and len(objective.nodes) > 1:
            raise NoGradientError("The model's gradient in these features is zero. Use attack=siege, which needs none.")
        return Perturbation.of_features(attacked.graph, task.controlled, best)
