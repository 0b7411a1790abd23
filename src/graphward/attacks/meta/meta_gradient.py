"""The exact gradient of an attacker's loss through the training of a linear GCN, Z = Â² X W0 W1.

Training sees the graph only through S = (Â² X)[train]. W0 stays in W0(0) + span(Sᵀ), so its steps can be
taken on H = (S W0)ᵀ with K = S Sᵀ, and never touch the features. They are then reversed by hand.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphward.attacks.pair_gradient import PairGradient
from graphward.graph.features import Matrix
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.support.errors import GraphwardError


@dataclass(frozen=True)
class InnerProblem:
    x: Matrix
    train: Tensor
    targets: Tensor  # n x C, one-hot: true on training nodes, predicted elsewhere
    node_weights: Tensor  # of each node in the attacker's loss
    steps: int
    lr: float
    momentum: float


def two_hop_columns(normalised: SparseMatrix, train: Tensor) -> Tensor:
    """Â²[:, train]."""
    return normalised @ normalised.rows(train).T.to_dense()


@torch.no_grad()
def meta_gradient(problem: InnerProblem, normalised: SparseMatrix, first: Tensor, second: Tensor) -> PairGradient:
    """Train from the weights `first` and `second`, and differentiate the attacker's loss in the pairs."""
    x, train = problem.x, problem.train
    two_hops = two_hop_columns(normalised, train)
    # Sᵀ. Dense features are cheaper to propagate than to multiply by the dense columns.
    features = (normalised.rows(train) @ (normalised @ x)).T if isinstance(x, Tensor) else x.T @ two_hops
    training = _Unrolled(problem, features.T @ features, first.T @ features, second)
    trained_first = torch.addmm(first, features, training.coefficients.T)

    evidence = x @ (trained_first @ training.second)
    once = normalised @ evidence
    d_logits = ((normalised @ once).softmax(1) - problem.targets) * problem.node_weights[:, None]
    d_once = normalised @ d_logits
    d_product = x.T @ (normalised @ d_once)
    d_first = d_product @ training.second.T

    d_kernel, d_hidden = training.reverse(d_first.T @ features, trained_first.T @ d_product)
    d_features = (features @ (d_kernel + d_kernel.T)).addmm_(first, d_hidden).addmm_(d_first, training.coefficients)

    # S = Â[train] Â X holds Â twice, which gives dÂ the terms Â[:, train] Qᵀ and, in the training rows, (Â Q)ᵀ.
    q = x @ d_features
    smoothed_q, one_hop = normalised @ q, normalised.rows(train).T
    columns = torch.arange(len(train), device=train.device)
    training_rows = SparseMatrix(Pattern(train, columns, (len(q), len(train))), q.new_ones(len(train)))
    overlap = one_hop.with_values(one_hop.values * smoothed_q[one_hop.pattern.row, one_hop.pattern.col])
    along_edges = (two_hops.mul_(q).sum(1) + 2 * overlap.row_sums()).index_add_(0, train, overlap.T.row_sums())
    left, right = torch.cat([d_logits, d_once], 1), torch.cat([once, evidence], 1)
    return PairGradient(normalised, left, right, [(training_rows, smoothed_q), (one_hop, q)], along_edges)


class _Unrolled:
    """Gradient descent with momentum on the mean cross-entropy of the training nodes. Nodes are columns here."""

    @torch.inference_mode()  # the steps are so small that autograd's bookkeeping is a good part of their time
    def __init__(self, problem: InnerProblem, kernel: Tensor, hidden: Tensor, second: Tensor) -> None:
        self.kernel, self.momentum, self.rate = kernel, problem.momentum, problem.lr / len(kernel)
        targets = problem.targets[problem.train].T.contiguous()
        hidden_velocity, second_velocity = torch.zeros_like(hidden), torch.zeros_like(second)
        self.tape = []
        for _ in range(problem.steps):
            probabilities = torch.mm(second.T, hidden).softmax(0)
            errors = probabilities - targets
            smoothed = torch.mm(errors, kernel)
            self.tape.append((hidden, second, probabilities, errors, smoothed))
            hidden_velocity.addmm_(second, smoothed, beta=self.momentum)
            second_velocity.addmm_(hidden, errors.T, beta=self.momentum)
            hidden = hidden.add(hidden_velocity, alpha=-self.rate)
            second = second.add(second_velocity, alpha=-self.rate)
        self.second = second
        _require_descent(self.tape[0][1].T @ self.tape[0][0], second.T @ hidden, targets)

        # With momentum, the gradient of step t moves the final weights by the sum of a geometric series.
        reach = (self.momentum ** torch.arange(problem.steps, device=kernel.device)).cumsum(0).flip(0)
        self.reach = -self.rate * reach[:, None, None]
        self.seconds = torch.stack([step[1] for step in self.tape]) * self.reach
        self.errors = torch.stack([step[3] for step in self.tape])
        self.coefficients = torch.einsum("thc,tcn->hn", self.seconds, self.errors)  # B, in W0 = W0(0) + Sᵀ Bᵀ

    @torch.inference_mode()
    def reverse(self, d_coefficients: Tensor, d_second: Tensor) -> tuple[Tensor, Tensor]:
        """The gradients of K and of the initial H, from those of B and the final W1."""
        d_errors_by_step = (self.seconds.transpose(1, 2) @ d_coefficients).unbind()
        d_second_by_step = ((self.errors @ d_coefficients.T).transpose(1, 2) * self.reach).unbind()
        d_hidden = torch.zeros_like(d_coefficients)
        # The velocities' gradients, in units of -rate.
        hidden_pull, second_pull = torch.zeros_like(d_hidden), torch.zeros_like(d_second)
        d_smoothed_by_step = torch.empty_like(self.errors)
        steps = zip(self.tape, d_errors_by_step, d_second_by_step, d_smoothed_by_step.unbind(), strict=True)
        rate = -self.rate
        for (hidden, second, probabilities, errors, smoothed), d_errors, direct, d_smoothed in reversed(list(steps)):
            hidden_pull = d_hidden.add(hidden_pull, alpha=self.momentum)
            second_pull = d_second.add(second_pull, alpha=self.momentum)
            torch.mm(second.T, hidden_pull, out=d_smoothed)
            d_errors.addmm_(d_smoothed, self.kernel, alpha=rate).addmm_(second_pull.T, hidden, alpha=rate)
            d_logits = d_errors.mul_(probabilities)
            d_logits.addcmul_(probabilities, d_logits.sum(0), value=-1)
            d_hidden.addmm_(second_pull, errors, alpha=rate).addmm_(second, d_logits)
            d_second.add_(direct).addmm_(hidden_pull, smoothed.T, alpha=rate).addmm_(hidden, d_logits.T)
        return rate * (self.errors.flatten(0, 1).T @ d_smoothed_by_step.flatten(0, 1)), d_hidden


def _require_descent(logits_before: Tensor, logits_after: Tensor, targets: Tensor) -> None:
    before, after = (float(-(z.log_softmax(0) * targets).sum(0).mean()) for z in (logits_before, logits_after))
    if not after <= 2 * before + 1:
        raise GraphwardError(
            f"Metattack's inner training diverged (its loss went from {before:.3g} to {after:.3g}), "
            "so its gradient would be noise. Lower attack.lr, or set attack.rescale_features=true."
        )
