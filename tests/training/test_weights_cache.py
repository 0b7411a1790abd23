from functools import partial

import pytest
import torch
from graphs import small_graph
from methods import factory, names

from graphward import Classifier
from graphward.attacks import DICE
from graphward.models import GCN
from graphward.support.cache import Cache
from graphward.training import Recipe, predict


@pytest.mark.parametrize("model", names("model", but=["deeprobust/prognn"]))
def test_cached_weights_answer_as_fresh_ones_do(tmp_path, model):
    data, classifier = small_graph(60), Classifier(factory("model", model), recipe=Recipe(epochs=2), repeats=2)
    fresh, cached = (classifier.fitted_copy(data, cache=Cache(tmp_path)) for _ in range(2))
    attacked = DICE()(data, 30).apply(data)
    assert len(list(tmp_path.rglob("*.npz"))) == (not model.startswith("deeprobust"))
    assert cached.seconds["train"] > 0
    for first, second in zip(fresh.fits, cached.fits, strict=True):
        assert (first.history, first.best_epoch) == (second.history, second.best_epoch)
        assert torch.equal(predict(first.model, attacked), predict(second.model, attacked))


def test_cached_weights_are_not_shared_between_graphs_or_splits(tmp_path):
    data, classifier = small_graph(60), Classifier(partial(GCN), recipe=Recipe(epochs=2))
    swapped, other_features = data.clone(), data.clone()
    swapped.train_mask, swapped.val_mask = data.val_mask, data.train_mask
    other_features.x[0] = 1
    for each in (data, swapped, other_features, DICE()(data, 1).apply(data), data):
        classifier.fit(each, cache=Cache(tmp_path))
    assert len(list(tmp_path.rglob("*.npz"))) == 4
