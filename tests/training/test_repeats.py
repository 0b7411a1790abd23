from functools import partial

import pytest
import torch
from graphs import small_graph

from graphward.models import GAT, GCN, MLP, SAGE, SGC
from graphward.training import Recipe, fit, repeats


@pytest.mark.parametrize(
    ("model", "recipe"),
    [
        (GCN, Recipe(epochs=25)),
        (partial(GCN, hidden=60, layers=3), Recipe(epochs=10, input_step=0.01)),
        (SAGE, Recipe(epochs=25, metric="macro_f1")),
        (SGC, Recipe(epochs=60, patience=3)),
        (MLP, Recipe(epochs=15, monitor="loss")),
    ],
)
def test_a_repeat_is_the_same_beside_others_as_alone(monkeypatch, model, recipe):
    data = small_graph()
    monkeypatch.setattr(repeats, "fit", None)
    for seed, together in zip((4, 5, 6), repeats.fit_seeds(model, data, recipe, range(4, 7), {}), strict=True):
        alone = fit(model, data, recipe, seed=seed)
        assert (together.best_epoch, together.model.training) == (alone.best_epoch, False)
        torch.testing.assert_close(torch.tensor(together.history), torch.tensor(alone.history), atol=1e-4, rtol=0)
        torch.testing.assert_close(together.model.state_dict(), alone.model.state_dict(), atol=1e-3, rtol=0)


class Subclass(GCN):
    pass


@pytest.mark.parametrize("model", [GAT, Subclass, partial(MLP, input_dropout=0.5)])
def test_other_models_train_in_turn(monkeypatch, model):
    monkeypatch.setattr(repeats, "widened", None)
    assert len(repeats.fit_seeds(model, small_graph(), Recipe(epochs=1), range(2), {})) == 2
