"""What the runner and the attacks rely on, for each model in conf/model."""

from functools import partial

import numpy as np
import pytest
import torch
from graphs import graph_of, small_graph, with_scrambled_test_labels
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from omegaconf import OmegaConf
from torch.testing import assert_close

from graphward import GraphwardError, models
from graphward.defenses import GARNET, GDC, SVD
from graphward.graph.subgraphs import Subgraphs
from graphward.support.folders import CONF
from graphward.training import Recipe, accuracy, fit, predict

NAMES = sorted(path.stem for path in (CONF / "model").glob("*.yaml"))
STUDENTS = ("ballot", "distilled")  # no edge moves their answer on a node that they were trained with
BRIEF = Recipe(epochs=3)


def factory(name):
    config = OmegaConf.to_container(OmegaConf.load(CONF / "model" / f"{name}.yaml"))
    return instantiate({key: config[key] for key in config.keys() - {"defaults", "training"}}, _partial_=True)


FACTORIES = {name: factory(name) for name in NAMES} | {"gnnguard-paper": partial(models.GNNGuard, variant="paper")}


@pytest.fixture(params=FACTORIES)
def name(request):
    return request.param


@pytest.fixture
def make(name):
    torch.manual_seed(0)
    return FACTORIES[name]


@pytest.fixture(scope="module")
def data():
    return small_graph(100)


def test_learns(make):
    data = small_graph(200, features=100, homophily=0.95)
    model = fit(make, data, Recipe(lr=0.03, epochs=40)).model
    assert accuracy(predict(model, data), data.y, data.test_mask) > 0.55  # chance is a third


def test_the_seed_decides_the_weights_and_test_labels_do_not(make, data):
    first, again, other = (
        fit(make, graph, BRIEF, seed=seed).model.state_dict()
        for graph, seed in ((data, 1), (with_scrambled_test_labels(data), 1), (data, 2))
    )
    assert_close(first, again, atol=0, rtol=0)
    assert not all(map(torch.equal, first.values(), other.values()))


def test_saved_weights_load_into_a_new_model(make, data):
    trained, fresh = fit(make, data, BRIEF).model, make(in_channels=60, out_channels=3)
    fresh.load_state_dict(trained.state_dict())
    assert_close(predict(fresh, data), predict(trained, data))


def test_a_trained_model_reads_the_graph_that_it_is_given(name, make, data):
    model, edgeless = fit(make, data, BRIEF).model, graph_of([], 100, x=data.x)
    assert predict(model, edgeless).isfinite().all()
    assert torch.allclose(predict(model, data), predict(model, edgeless)) == (name in ("mlp", *STUDENTS))


@pytest.mark.parametrize("name", [name for name, make in FACTORIES.items() if make(60, 3).hops is not None])
def test_logits_depend_on_nothing_beyond_hops(make):
    data, model = small_graph(400, degree=3), make(in_channels=60, out_channels=3).eval()
    full = predict(model, data)
    for target in range(0, 400, 40):
        near, place = Subgraphs(data).around(target, np.zeros((2, 0), int), model.hops)
        assert near.num_nodes < 400
        assert_close(predict(model, near)[place], full[target])


def test_weight_1_is_an_edge_and_weight_0_is_none(make, data):
    model = make(in_channels=60, out_channels=3).eval()
    kept = data.edge_index.sum(0) % 3 > 0
    assert_close(model(data.x, data.edge_index, kept.float()), model(data.x, data.edge_index[:, kept]))


@pytest.mark.parametrize("name", sorted(FACTORIES.keys() - {"mlp", "distilled"}))
def test_absent_edges_have_a_finite_gradient(make, data):
    weight = (data.edge_index.sum(0) % 3 > 0).float().requires_grad_()
    logits = make(in_channels=60, out_channels=3).eval()(data.x, data.edge_index, weight)
    (gradient,) = torch.autograd.grad(logits.square().sum(), weight)
    assert gradient.isfinite().all() and gradient[weight == 0].any() and gradient[weight == 1].any()


# A median jumps as weights change, so that no finite step shows its gradient.
@pytest.mark.parametrize("name", sorted(FACTORIES.keys() - {"mlp", "distilled", "mediangcn", "softmedian"}))
def test_the_edge_gradient_is_the_slope(name, data):
    torch.manual_seed(0)
    model = FACTORIES[name](in_channels=60, out_channels=3).eval()
    if name.startswith("gnnguard"):  # its cosines count as constants, which they are when all hidden states are alike
        model.first.bias.data += 30
    weight, step, direction = torch.rand(data.num_edges) * 0.6 + 0.2, torch.rand(data.num_edges), torch.randn(100, 3)

    def value(weight):
        return (model(data.x, data.edge_index, weight).double() * direction).sum()

    (gradient,) = torch.autograd.grad(value(weight.requires_grad_()), weight)
    step = 0.002 * step * gradient.sign()
    with torch.no_grad():
        slope = (value(weight + step) - value(weight - step)) / 2
    assert float(gradient @ step) == pytest.approx(float(slope), rel=0.03)


@pytest.mark.parametrize("purify", [SVD(rank=8), GDC(alpha=0.15, k=8), GARNET(rank=8, k=5, features=True)], ids=repr)
def test_trains_on_each_weighted_purifier(make, data, purify):
    purified = purify(data)
    assert predict(fit(make, purified, BRIEF).model, purified).isfinite().all()


def test_dense_real_features(make, data):
    dense = data.clone()
    dense.x = torch.randn(100, 12)
    assert predict(fit(make, dense, BRIEF).model, dense).isfinite().all()


def test_a_graph_without_features_works_or_is_refused_by_name(name, make, data):
    bare = data.clone()
    bare.num_nodes, bare.x = 100, None
    if name.startswith("gnnguard"):
        with pytest.raises(GraphwardError, match="model=gnnguard would drop every edge"):
            fit(make, bare, BRIEF)
    elif name in STUDENTS:
        with pytest.raises(GraphwardError, match=f"model={name} needs node features"):
            fit(make, bare, BRIEF)
    else:
        assert predict(fit(make, bare, BRIEF).model, bare).isfinite().all()


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        (models.GCN, "dropout", 1),
        (models.GAT, "heads", 0),
        (models.SGC, "steps", 1.5),
        (models.APPNP, "alpha", 2),
        (models.RobustGCN, "gamma", -1),
        (models.GNNGuard, "variant", "authors"),
        (models.ProGNN, "solver", "fast"),
        (models.MidGCN, "hidden", 0),
        (models.SoftMedian, "temperature", 0),
        (models.SoftMedoid, "neighbours", 0),
        (models.ElasticGNN, "norm", "l2"),
        (models.GRAND, "input_dropout", "half"),
    ],
)
def test_a_wrong_setting_is_named(kind, key, value):
    with pytest.raises(GraphwardError, match=f"model.{key} must be"):
        kind(4, 2, **{key: value})


def composed(*overrides):
    with initialize_config_dir(config_dir=str(CONF), version_base="1.3"):
        return OmegaConf.to_container(compose("config", list(overrides)).model)


@pytest.mark.parametrize("path", sorted((CONF / "by_dataset").glob("*/*.yaml")), ids=lambda p: p.parent.name + p.stem)
def test_published_settings_follow_the_dataset(path):
    general, tuned = (composed(f"model={path.parent.name}", f"dataset={name}") for name in ("synthetic", path.stem))
    assert tuned != general and tuned.keys() == general.keys()
    Recipe(**tuned.pop("training"))
    instantiate(tuned, in_channels=4, out_channels=2)


def test_the_command_line_outranks_published_settings():
    config = composed("model=prognn", "dataset=polblogs", "model.beta=2")
    assert (config["beta"], config["smoothness"]) == (2, 0)
