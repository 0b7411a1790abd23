import json
import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import torch
from graphs import graph_of, small_graph
from methods import built, factory, names
from torch.testing import assert_close
from torch_geometric.transforms import Compose, Constant
from users_models import Plain, trained

from graphward import Classifier, GraphwardError, evaluate
from graphward.attacks import DICE
from graphward.defenses import EdgeFilter, Talos
from graphward.models import GCN
from graphward.training import Recipe

DATA = small_graph(80)
ATTACKED = DICE()(DATA, 80).apply(DATA)
QUICK = Recipe(epochs=2)


def assert_survives(classifier, folder, **options):
    classifier.save(folder)
    # DeepRobust's SVD starts from a vector that cannot be seeded.
    assert_close(Classifier.load(folder, **options).predict(ATTACKED), classifier.predict(ATTACKED), atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", names("defense"))
def test_every_defense_survives(tmp_path, name):
    assert_survives(Classifier(GCN, built("defense", name), recipe=QUICK, tolerance=0.05).fit(DATA), tmp_path)


@pytest.mark.parametrize("name", names("model"))
def test_every_model_survives_or_says_that_it_cannot(tmp_path, name):
    classifier = Classifier(factory("model", name), recipe=QUICK, repeats=2).fit(DATA)
    if name.startswith("deeprobust/"):
        with pytest.raises(GraphwardError, match="no weights that could be saved"):
            classifier.save(tmp_path)
    else:
        assert_survives(classifier, tmp_path)


def halved(data):
    data.x = data.x / 2
    return data


def test_what_the_file_cannot_name_is_given_at_load(tmp_path):
    def make(in_channels, out_channels):
        return GCN(in_channels, out_channels, hidden=5)

    assert_survives(Classifier(make, recipe=QUICK).fit(DATA), tmp_path, model=make)
    with pytest.raises(GraphwardError, match=r"model=\.\.\."):
        Classifier.load(tmp_path)
    assert_survives(Classifier.trained(trained(Plain, DATA, 2), Talos()).fit(DATA), tmp_path, model=Plain(60, 3))
    assert_survives(Classifier(partial(GCN, hidden=5), halved, recipe=QUICK).fit(DATA), tmp_path, trusted=[halved])
    with pytest.raises(GraphwardError, match="never imports code"):
        Classifier.load(tmp_path)


def write(path, header, version=1, **arrays):
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(path, graphward_classifier_format=version, header=text, **arrays)


FORMAT_1 = {
    "model": {"factory": "graphward.models:GCN", "settings": {"dict": [["layers", 1]]}},
    "states": [{"dict": [["first.bias", {"tensor": "bias"}], ["first.linear.weight", {"tensor": "weight"}]]}],
    "purifier": {
        "object": "graphward.defenses:Jaccard",
        "attributes": {"dict": [["min_score_", 0.5], ["choice_", 0], ["similarity", "jaccard"]]},
    },
    "patch": None,
    "model_width": 2,
    "known_labels": {"dict": []},
    "encoding": {"width": 2, "class_count": 2, "one_hot": False, "features": ["a", "b"], "classes": ["ham", "spam"]},
}
WEIGHTS = {"bias": np.zeros(2, np.float32), "weight": np.eye(2, dtype=np.float32)}


def test_format_1_opens(tmp_path):
    """Written out in full, so that a change to the format cannot go unseen."""
    write(tmp_path / "classifier.npz", FORMAT_1, **WEIGHTS)
    classifier = Classifier.load(tmp_path)
    assert classifier.encoding.classes == ["ham", "spam"]
    # The filter cuts the one edge, so each node keeps its own features.
    assert torch.equal(classifier.predict(graph_of([(0, 1)], 2, x=torch.eye(2))), torch.eye(2))


@pytest.mark.parametrize("name", ["os:system", "planted:Model", "subprocess:Popen"])
@pytest.mark.parametrize("part", ["model", "function", "object"])
def test_a_file_runs_no_code(tmp_path, monkeypatch, name, part):
    (tmp_path / "planted.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    changed = {
        "model": {"model": {"factory": name, "settings": {"dict": []}}},
        "function": {"purifier": {"function": name}},
        "object": {"purifier": {"object": name, "attributes": {"dict": []}}},
    }[part]
    write(tmp_path / "classifier.npz", FORMAT_1 | changed, **WEIGHTS)
    with pytest.raises(GraphwardError, match="never imports code"):
        Classifier.load(tmp_path)
    assert "planted" not in sys.modules


def test_a_later_damaged_or_pickled_file_is_named(tmp_path):
    write(tmp_path / "later.npz", FORMAT_1, version=2)
    write(tmp_path / "pickled.npz", FORMAT_1, **WEIGHTS | {"bias": np.array([{}])})
    (tmp_path / "cut.npz").write_bytes((tmp_path / "later.npz").read_bytes()[:100])
    for name, cause in (("later", "later Graphward"), ("pickled", "damaged"), ("cut", "damaged"), ("no", "not exist")):
        with pytest.raises(GraphwardError, match=f"{name}.npz .*{cause}"):
            Classifier.load(tmp_path / f"{name}.npz")


def test_a_defense_may_change_the_features_width_and_a_layer_may_be_lazy(tmp_path):
    assert_survives(Classifier(GCN, Compose([Talos(), Constant()]), recipe=QUICK).fit(DATA), tmp_path)
    lazy = Plain(-1, 3)
    lazy(DATA.x, DATA.edge_index)
    assert_survives(Classifier.trained(lazy), tmp_path, model=Plain(-1, 3))
    with pytest.raises(GraphwardError, match="a module, not its class"):
        Classifier.load(tmp_path, model=Plain)


@dataclass(kw_only=True)
class AgreeingLabels(EdgeFilter):
    def pair_scores(self, data, pairs):
        assert data.y[~(data.train_mask | data.val_mask)].max() == -1
        return 1 - ((data.y[pairs] >= 0).all(0) & (data.y[pairs[0]] != data.y[pairs[1]])).float()


def test_a_defense_that_reads_training_labels_gets_those_that_it_was_fitted_on(tmp_path):
    classifier = Classifier(GCN, AgreeingLabels(edges_removed=5), recipe=QUICK).fit(DATA)
    assert_survives(classifier, tmp_path)
    larger = graph_of(ATTACKED.edge_index.T.tolist(), 81, x=torch.cat([DATA.x, DATA.x[:1]]))
    assert_close(classifier.predict(larger)[:80], classifier.predict(ATTACKED))
    assert classifier.knows_nodes and not Classifier(GCN, halved, recipe=QUICK).fit(DATA).knows_nodes


def test_the_metric_survives_so_that_an_audit_aims_at_it(tmp_path):
    Classifier(GCN, metric="macro_f1", recipe=QUICK).fit(DATA).save(tmp_path)
    assert evaluate(Classifier.load(tmp_path), DATA, DICE(), rate=0.05).metric == "macro_f1"
