"""A newcomer's slips in Python end in a message that names the way out."""

import pytest
import torch
from graphs import small_graph

from graphward import Budget, Classifier, GraphwardError, Threat, audit, evaluate
from graphward.attacks import DICE
from graphward.classifiers import SmoothingCertificate
from graphward.defenses import Chain, Jaccard
from graphward.models import GCN
from graphward.training import Recipe

DATA = small_graph()
FROZEN = Classifier.trained(lambda graph: graph.x[:, :3])
MISTAKES = {
    "not the class DICE itself": lambda: evaluate(FROZEN, DATA, DICE, rate=0.05),
    "threat must be a Threat.* not a Budget": lambda: evaluate(FROZEN, DATA, DICE(), Budget(rate=0.05)),
    "needs a budget": lambda: evaluate(FROZEN, DATA, DICE()),
    "data must be a PyG Data.* not a Classifier": lambda: audit(DATA, FROZEN),
    "constraint must be a Budget": lambda: Threat(constraint=0.05),
    "goal must be a Goal": lambda: Threat(goal=[3, 7]),
    "such as graphward.models.GCN": lambda: Classifier("gcn"),
    "recipe must be a Recipe": lambda: Classifier(GCN, recipe={"epochs": 3}),
    "without must be a mask of all 200": lambda: Classifier(GCN).fit(DATA, without=DATA.test_mask[:50]),
    "node numbers below": lambda: Classifier(GCN).fit(DATA, without=[200]),
    "step of a Chain": lambda: Chain(Jaccard(), lambda graph: graph),
    "Did you mean two_class": lambda: SmoothingCertificate(DATA.y, DATA.x, 0.001, 0.4, 0.95, "twoclass"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(GraphwardError, match=message):
        MISTAKES[message]()


def test_nodes_may_be_given_by_number():
    by_mask, by_number = (
        Classifier(GCN, recipe=Recipe(epochs=2)).fit(DATA, without=nodes)
        for nodes in (DATA.test_mask, DATA.test_mask.nonzero().flatten().tolist())
    )
    assert torch.allclose(by_number.predict(DATA, 3), by_mask.predict(DATA)[3:4], atol=1e-5)
