import copy

import pytest
import torch
from graphs import small_graph, with_scrambled_test_labels
from methods import factory, names
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv, Sequential
from torch_geometric.transforms import NormalizeFeatures
from users_models import Cached, Noisy, Normed, OnData, Plain, Weighted, logits_of, trained

from graphward import Classifier, GraphwardError
from graphward.attacks import DICE, SGA
from graphward.classifiers import Oracle
from graphward.classifiers.relaxed import Relaxed
from graphward.defenses import GDC, SVD, Guard, Jaccard, Mend, Talos
from graphward.models import GCN, ProGNN
from graphward.training import Recipe, accuracy, predict

DATA = small_graph(300)
ATTACKED = DICE()(DATA, 300).apply(DATA)
QUICK = Recipe(epochs=30)
DEFENSES = {
    "none": None,
    "talos": Talos(),
    "mend": Mend(),
    "svd": SVD(rank=20),
    "guard": Guard(),
    "chain": [NormalizeFeatures(), Jaccard(edges_removed=0.1), GDC(k=8)],
}


def bare(data):
    return Data(x=data.x.clone(), edge_index=data.edge_index.clone())


def with_new_nodes(data):
    """Copies of the first five nodes, each linked to its original."""
    links = torch.stack([torch.arange(5), data.num_nodes + torch.arange(5)])
    graph = Data(edge_index=torch.cat([data.edge_index, links, links.flip(0)], dim=1), num_nodes=data.num_nodes + 5)
    graph.x = None if data.x is None else torch.cat([data.x, data.x[:5]])
    return graph


@pytest.mark.parametrize("defense", DEFENSES.values(), ids=DEFENSES)
def test_predict_needs_the_graph_alone_and_gives_equal_graphs_equal_answers(defense):
    classifier = Classifier(GCN, defense, recipe=QUICK).fit(DATA)
    logits = classifier.predict(DATA)
    assert torch.equal(classifier.predict(bare(ATTACKED)), classifier.predict(ATTACKED))
    assert not torch.equal(classifier.predict(ATTACKED), logits)
    assert torch.equal(classifier.predict(bare(DATA)), logits)
    # The evaluation takes this shortcut on the graph that it trained on.
    assert_close(Oracle(classifier, DATA, purified=classifier.in_training).logits()[0], logits)
    shuffled = Data(x=DATA.x, edge_index=DATA.edge_index.flip(1))
    assert_close(classifier.predict(shuffled), logits, atol=1e-3, rtol=1e-3)
    assert classifier.predict(with_new_nodes(DATA)).shape == (305, 3)


@pytest.mark.parametrize("defense", DEFENSES.values(), ids=DEFENSES)
def test_test_labels_change_nothing(defense):
    graphs = (ATTACKED, with_scrambled_test_labels(ATTACKED))
    assert torch.equal(*(Classifier(GCN, defense, recipe=QUICK).fit(each).predict(DATA) for each in graphs))


def test_fitting_leaves_the_given_defense_as_it_was():
    defense = Mend()
    Classifier(GCN, defense, recipe=QUICK).fit(DATA)
    assert vars(defense) == vars(Mend())


def test_what_knows_its_nodes_by_number_takes_new_ones_after_them():
    featureless = copy.copy(DATA)
    featureless.x = None
    for model, data in ((GCN, featureless), (ProGNN, DATA)):
        classifier = Classifier(model, recipe=Recipe(epochs=3)).fit(data)
        assert classifier.knows_nodes
        assert classifier.predict(with_new_nodes(data)).shape == (305, 3)


def test_a_patch_answers_each_node_on_a_graph_patched_for_it():
    classifier = Classifier(GCN, Guard(k=40), recipe=QUICK).fit(DATA)
    expected = [predict(classifier.models[0], classifier.patch.apply(ATTACKED, node))[node] for node in range(60)]
    assert_close(classifier.predict(ATTACKED)[:60], torch.stack(expected), atol=1e-4, rtol=1e-4)


def test_nodes_that_stay_out_of_training_teach_nothing_and_anchors_keep_their_numbers():
    other, late = DATA.clone(), DATA.test_mask & (torch.arange(300) % 2 == 0)
    other.x[late], other.edge_index = 1, DATA.edge_index[:, ~late[DATA.edge_index].any(0)]
    first, second = (Classifier(GCN, [Mend(), Guard()], recipe=QUICK).fit(each, without=late) for each in (DATA, other))
    assert torch.equal(*(each.predict(DATA, torch.arange(4)) for each in (first, second)))
    assert not late[first.patch.anchors].any()


@pytest.mark.parametrize("kind", [Plain, Weighted, Cached, OnData, Normed])
def test_a_trained_model_is_used_as_written_and_never_changed(kind):
    model = trained(kind, DATA)
    before = copy.deepcopy(model.state_dict())
    classifier = Classifier.trained(model)
    logits = classifier.predict(bare(ATTACKED))
    Classifier.trained(model, Talos()).fit(DATA).predict(ATTACKED)
    assert model.training and all(weight.requires_grad for weight in model.parameters())
    assert_close(model.state_dict(), before, atol=0, rtol=0)
    fresh = kind(60, 3).eval()
    fresh.load_state_dict(before)
    assert_close(logits, logits_of(fresh, ATTACKED))


@pytest.mark.parametrize("kind", [Plain, OnData, Normed])
def test_such_models_train_too(kind):
    assert accuracy(Classifier(kind, Talos()).fit(DATA).predict(DATA), DATA.y, DATA.test_mask) > 0.5


def test_a_layer_that_cached_its_graph_sees_the_attack_and_keeps_its_cache():
    model = trained(Cached, DATA)
    cache = model.first._cached_edge_index
    attacked = SGA(targets=20)(DATA).items()
    assert sum(predict(model, flips.apply(DATA))[node].argmax() == DATA.y[node] for node, flips in attacked) < 8
    assert model.first.cached and model.first._cached_edge_index is cache


def test_a_function_gets_no_labels_and_may_return_an_array_or_one_logit():
    def function(graph):
        assert graph.y is None and "test_mask" not in graph
        return graph.x[:, 0].numpy() - 0.5

    assert torch.equal(Classifier.trained(function).predict(DATA).argmax(1), DATA.x[:, 0].long())


def test_a_random_model_repeats_its_answers():
    classifier = Classifier.trained(trained(Noisy, DATA))
    assert torch.equal(classifier.predict(DATA), classifier.predict(DATA))


def test_a_model_may_ignore_the_graphs_own_weights_but_not_a_defenses():
    weighted = DATA.clone()
    weighted.edge_weight = torch.rand(DATA.num_edges) + 0.5
    classifier = Classifier(Plain, Talos(), recipe=QUICK).fit(weighted)
    assert torch.equal(classifier.predict(weighted), classifier.predict(DATA))
    with pytest.raises(GraphwardError, match="ignores edge weights"):
        Classifier(Plain, GDC(), recipe=QUICK).fit(weighted)
    with pytest.raises(GraphwardError, match="ignores edge weights"):
        Classifier.trained(Plain(60, 3), GDC()).fit(DATA).predict(DATA)


def test_mistakes_are_named():
    with pytest.raises(GraphwardError, match="not fitted"):
        Classifier(GCN).predict(DATA)
    with pytest.raises(GraphwardError, match=r"use Classifier\.trained"):
        Classifier(GCN(60, 3))
    with pytest.raises(GraphwardError, match=r"such as Talos\(\)"):
        Classifier(GCN, Talos)
    with pytest.raises(GraphwardError, match="takes 60 features, and this graph has 20"):
        Classifier(GCN, recipe=QUICK).fit(DATA).predict(small_graph(features=20))


def test_features_reach_a_model_in_the_type_that_it_needs():
    class Lookup(Plain):
        def __init__(self):
            super().__init__(4, 3)
            self.table = torch.nn.Embedding(2, 4)

        def forward(self, x, edge_index):
            return super().forward(self.table(x).sum(1), edge_index)

    for model, x in (
        (Lookup(), DATA.x.long()),
        (Plain(60, 3).double(), DATA.x.double()),
        (Plain(60, 3), DATA.x.long()),
    ):
        expected = model(x if isinstance(model, Lookup) else x.to(model.first.bias.dtype), DATA.edge_index)
        assert_close(Classifier.trained(model).predict(Data(x=x, edge_index=DATA.edge_index)), expected)


def test_a_function_sees_past_the_cache_of_a_model_that_it_hides():
    model = trained(Cached, DATA).eval()
    hidden = Classifier.trained(lambda graph: model(graph.x, graph.edge_index))
    assert torch.equal(hidden.predict(ATTACKED), Classifier.trained(model).predict(ATTACKED))
    assert model.first.cached and model.first._cached_edge_index is not None


@pytest.mark.parametrize(
    "wrap",
    [
        lambda logits: (logits, logits.softmax(1).amax(1)),
        lambda logits: {"hidden": logits[:, :2] * 2, "logits": logits},
        lambda logits: logits.softmax(1)[:, 1:2],
    ],
    ids=["confidence", "dict", "probability"],
)
def test_the_logits_are_found_among_other_outputs(wrap):
    logits = DATA.x[:, :2] * torch.tensor([2.0, 3.0]) - torch.tensor([0, 0.5])
    assert torch.equal(Classifier.trained(lambda _: wrap(logits)).predict(DATA).argmax(1), logits.argmax(1))


def test_each_sequential_and_a_scripted_model_are_called_by_their_own_signature():
    weighted = DATA.clone()
    weighted.edge_weight = torch.rand(DATA.num_edges)
    first = Sequential("x, edge_index, edge_weight", [(GCNConv(60, 3), "x, edge_index, edge_weight -> x")])
    second = Sequential("x, edge_index", [(GCNConv(60, 3), "x, edge_index -> x")])
    for model, count in ((first, 3), (second, 2), (torch.jit.script(Plain(60, 3)), 2)):
        expected = model(*(DATA.x, DATA.edge_index, weighted.edge_weight)[:count])
        assert_close(Classifier.trained(model).predict(weighted), expected)


def test_widths_go_to_arguments_with_their_usual_names():
    def make(num_features=1433, hidden=4, num_classes=7):
        return GCN(num_features, num_classes, hidden)

    assert Classifier(make, recipe=Recipe(epochs=1)).fit(DATA).predict(DATA).shape == (300, 3)


def test_an_attribute_that_is_only_called_hops_is_not_believed():
    model = Plain(60, 3)
    model.hops = 0
    classifier = Classifier.trained(model)
    assert_close(classifier.predict(DATA, torch.tensor([5])), classifier.predict(DATA)[5:6])


def test_a_model_that_edits_its_input_is_stopped():
    with pytest.raises(GraphwardError, match="in place"):
        Classifier.trained(lambda graph: graph.x.mul_(2)).predict(DATA.clone())


@pytest.mark.parametrize("name", [each for each in names("model") if not each.values[0].startswith("deeprobust/")])
def test_the_relaxed_view_of_each_built_in_model_gives_its_real_answers(name):
    classifier = Classifier(factory("model", name), recipe=Recipe(epochs=5)).fit(DATA)
    relaxed = Relaxed(classifier, DATA)(DATA.x, ATTACKED.edge_index)
    assert_close(relaxed, classifier.predict(ATTACKED), atol=1e-4, rtol=1e-4)
