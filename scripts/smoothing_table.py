"""A smoothed GCN on Cora-ML, as Geisler et al. (NeurIPS 2020) certify it: `python scripts/smoothing_table.py`."""

from functools import partial
from itertools import product

import graphward
from graphward.classifiers import Classifier, Smoothed
from graphward.models import GCN
from graphward.training import Recipe

data = graphward.load("cora_ml")
data.x = (data.x > 0).float()
for insert, delete in ((0.001, 0.4), (0.001, 0), (0, 0.4)):
    make = partial(Smoothed, model=partial(GCN, hidden=64), insert=insert, delete=delete)
    certificate = Classifier(make, recipe=Recipe(epochs=300)).fit(data).models[0].certificate(data.x, data.edge_index)
    right = certificate.predicted == data.y
    # With this noise and 10,000 votes, nothing is certified beyond these counts.
    certified = sum(
        (certificate.holds(*radii) & right).double() for radii in product(range(4), range(12)) if any(radii)
    )
    accuracy, total = (float(each[data.test_mask].double().mean()) for each in (right, certified))
    print(f"insert={insert} delete={delete}: accuracy {accuracy:.1%}, accumulated certificates {total:.2f}")
