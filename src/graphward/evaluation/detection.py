"""How well a defense tells inserted edges from honest ones (section 4.4 of the Talos paper)."""

from typing import Any

import numpy as np
from scipy.stats import ks_2samp, mannwhitneyu
from torch.nn.functional import pad
from torch_geometric.data import Data

from graphward.defenses.base import Purified
from graphward.graph.edges import locate, pairs_of
from graphward.threats import Perturbation

BINS = 50
# Talos scores have a long upper tail, which would leave most edges in the first bin. The last bin takes it.
_TOP_QUANTILE = 0.99


def detection(clean: Data, perturbation: Perturbation, attacked: Data, purified: Purified) -> dict[str, Any] | None:
    """None without a flip. A measure that is undefined is None."""
    if len(perturbation) == 0:
        return None
    pairs = pairs_of(attacked)
    inserted = (locate(pairs_of(clean), pairs, attacked.num_nodes) < 0).cpu().numpy()
    removed = (locate(pairs_of(purified.data), pairs, attacked.num_nodes) < 0).cpu().numpy()
    caught = int((inserted & removed).sum())
    on_train = pad(clean.train_mask.cpu(), (0, perturbation.injected))[perturbation.flips].any(0)
    section: dict[str, Any] = {
        "flips_on_train": int(on_train.sum()) / len(on_train),
        "precision": caught / int(removed.sum()) if removed.any() else None,
        "recall": caught / int(inserted.sum()) if inserted.any() else None,
    }
    if purified.scores is not None and inserted.any() and not inserted.all():
        scores = purified.scores.detach().double().cpu().numpy()
        section |= separation(scores[inserted], scores[~inserted])
    return section


def separation(inserted: np.ndarray, honest: np.ndarray) -> dict[str, Any]:
    """Compare the two groups' scores, where low is suspect."""
    scores = np.concatenate([honest, inserted])
    with np.errstate(divide="ignore"):  # in the p-value of two single edges, which is not used
        ks = ks_2samp(inserted, honest, method="asymp").statistic
    edges = _bin_edges(scores[np.isfinite(scores)])
    counts = [np.histogram(group.clip(edges[0], edges[-1]), edges)[0] for group in (inserted, honest)]
    return {
        "auroc": float(mannwhitneyu(honest, inserted, method="asymptotic").statistic / (len(honest) * len(inserted))),
        "ks": float(ks),
        # The paper's areas are counts, not densities: it gives Jaccard a rate of 0 beside a KS of 0.46.
        "separation_rate": float(1 - np.minimum(*counts).sum() / len(inserted)),
        "histogram": {"edges": edges.tolist(), "inserted": counts[0].tolist(), "honest": counts[1].tolist()},
    }


def _bin_edges(finite: np.ndarray) -> np.ndarray:
    low, top, high = np.quantile(finite, [0, _TOP_QUANTILE, 1]) if len(finite) else (0, 0, 0)
    return np.linspace(low, next(end for end in (top, high, low + max(1, abs(low))) if end > low), BINS + 1)
