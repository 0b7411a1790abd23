"""From the columns of a business's table to features."""

import logging

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphward import Classifier, GraphwardError, load
from graphward.datasets.shop import write_shop
from graphward.defenses import Talos
from graphward.graph.edges import pairs_of
from graphward.graph.similarity import feature_similarity
from graphward.models import GCN
from graphward.training import Recipe, accuracy

ROWS = 80


def accounts():
    rng = np.random.default_rng(0)
    words = np.array(["cheap", "deals", "vintage", "fast", "seller", "books", "shoes", "new"])
    return pd.DataFrame(
        {
            "id": [f"u{node}" for node in range(ROWS)],
            "label": rng.integers(0, 2, ROWS),
            "revenue": rng.lognormal(8, 2, ROWS).round(2),
            "rate": np.where(rng.random(ROWS) < 0.2, np.nan, rng.random(ROWS).round(3) / 100),
            "verified": rng.random(ROWS) < 0.5,
            "country": rng.choice(["DE", "NA", "US"], ROWS),
            "bio": [" ".join(rng.choice(words, 3)) for _ in range(ROWS)],
            "email": [f"user{node}@example.org" for node in range(ROWS)],
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, ROWS), "D"),
        }
    )


def loaded(folder, nodes, sep=",", csv=None, **options):
    edges = pd.DataFrame({"source": nodes.id[:-1].to_numpy(), "target": nodes.id[1:].to_numpy()})
    return load(
        folder(edges=edges.to_csv(index=False), nodes=nodes.to_csv(index=False, sep=sep, **csv or {})), **options
    )


def test_each_kind_of_column_is_encoded_and_logged(folder, caplog):
    table = accounts()
    with caplog.at_level(logging.INFO, "graphward"):
        x = loaded(folder, table).x.numpy()
    assert x.shape == (ROWS, 1 + 2 + 1 + 3 + 8 + 1)
    for column, values in ((0, table.revenue), (-1, table.joined)):
        assert (x[:, column].mean(), x[:, column].std()) == pytest.approx((0, 1), abs=1e-4)
        assert (np.diff(x[values.argsort(), column]) >= 0).all()
    assert (x[:, 2] == table.rate.isna()).all() and (x[:, 3] == table.verified).all()
    assert (x[:, 4:7] == pd.get_dummies(table.country).to_numpy()).all()
    assert (x[:, 7:15] == table.bio.str.get_dummies(" ").to_numpy()).all()
    for told in (
        "rescaled: revenue",
        "gaps: rate",
        "country (3)",
        "words: bio",
        "node: email",
        "dates, rescaled: joined",
    ):
        assert told in caplog.text


@pytest.mark.parametrize(
    ("sep", "csv"),
    [
        (";", {"decimal": ",", "date_format": "%d.%m.%Y"}),
        (",", {"date_format": "%m/%d/%Y", "na_rep": "#N/A"}),
        ("\t", {"date_format": "%d/%m/%y %H:%M"}),
        (",", {"date_format": "%d-%b-%Y"}),
        (",", {"date_format": "%B %d, %Y"}),
        (",", {"date_format": "%Y-%m-%dT%H:%M:%SZ"}),
    ],
)
def test_spellings_of_numbers_and_dates_give_the_same_features(folder, sep, csv):
    assert torch.allclose(loaded(folder, accounts()).x, loaded(folder, accounts(), sep, csv).x, atol=1e-5)


@given(scale=st.sampled_from([1e-9, 1e-3, 1e3, 1e12]), offset=st.sampled_from([0, 2000, 1.7e9]))
def test_the_unit_of_a_number_does_not_matter(folder, scale, offset):
    table = accounts()[["id", "label", "revenue"]]
    other = loaded(folder, table.assign(revenue=(table.revenue + offset) * scale / 1e4))
    assert torch.allclose(other.x, loaded(folder, table).x, atol=1e-3)


@pytest.mark.parametrize("kind", ["flags", "counts", "weights", "embedding"])
def test_features_stay_as_they_are(folder, kind):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.linspace(0.02, 1.5, 60), (ROWS, 60))
    x = {"flags": counts > 0, "counts": counts, "weights": counts / 97, "embedding": rng.normal(0, 0.3, (ROWS, 60))}[
        kind
    ]
    data = loaded(folder, accounts()[["id", "label"]].join(pd.DataFrame(x).add_prefix("f")))
    assert torch.equal(data.x, torch.tensor(x).float())


def test_labels_never_shape_the_features(folder):
    table = accounts()
    assert torch.equal(loaded(folder, table).x, loaded(folder, table.assign(label=table.label[::-1].to_numpy())).x)


@pytest.mark.parametrize("name", ["class", "node_id", "label_id", "train_mask", "userId", "Target", "fold"])
def test_ids_labels_and_masks_are_features_only_on_request(folder, name):
    table = accounts()[["id", "label", "verified"]].assign(**{name: np.arange(ROWS) % 2})
    assert loaded(folder, table).x.shape[1] == 1
    assert loaded(folder, table, feature_columns=["verified", name]).x.shape[1] == 2


def test_three_mask_columns_are_the_split(folder):
    masks = {f"{part}_mask": np.arange(ROWS) % 3 == index for index, part in enumerate(("train", "val", "test"))}
    data = loaded(folder, accounts().assign(**masks))
    assert all(data[key].tolist() == mask.tolist() for key, mask in masks.items())


@pytest.mark.parametrize("copy", [{0: 0, 1: 1}, {0: 2020, 1: 1990}, {0: "fine", 1: "banned"}])
def test_a_copy_of_the_labels_is_refused(folder, copy):
    table = accounts().assign(status=lambda table: table.label.map(copy))
    with pytest.raises(GraphwardError, match="'status' copies the labels"):
        loaded(folder, table)
    assert loaded(folder, table, ignore_columns=["status"]).x.shape[1] == 16


@pytest.mark.parametrize(
    "leak",
    [
        lambda table: table.label.where(table.index % 9 > 0),
        lambda table: table.country.where(table.label == 1),
        lambda table: table.country + table.label.map({0: " active", 1: " banned"}),
    ],
)
def test_so_is_a_column_that_gives_them_away(folder, leak):
    with pytest.raises(GraphwardError, match="'status' copies the labels"):
        loaded(folder, accounts().assign(status=leak))


def test_later_files_need_none_of_the_settings_again(folder):
    def files(amount, day):
        edges = "".join(f"u{node},x,u{node + 1},{amount * (1 + node % 3)}\n" for node in range(ROWS - 1))
        rows = [
            f"u{node}\t{['a', 'b', 'NA'][node % 3]}\t1.{100 + node}\t{day or 1 + node % 28:02}/03/2024\n"
            for node in range(ROWS)
        ]
        return folder(edges=edges, nodes="id\tlabel\tcount\tjoined\n" + "".join(rows))

    settings = {"source_column": 3, "target_column": 1, "directed": True, "weight_column": "column_4"}
    settings |= {"decimal": "comma", "missing_labels": ["NA"]}
    data = load(files(100, None), **settings)
    classifier = Classifier(GCN, recipe=Recipe(epochs=2)).fit(data)
    later = load(files(300, 4), like=classifier)
    assert torch.equal(later.edge_index, data.edge_index) and torch.equal(later.y, data.y)
    assert torch.equal(later.x[:, 0], data.x[:, 0]) and later.x[0, 1] == data.x[3, 1]
    alone = load(files(300, 4), dates="day_first", **settings)
    assert torch.allclose(classifier.predict(alone), classifier.predict(later), atol=1e-5)
    with pytest.raises(GraphwardError, match="like=classifier"):
        classifier.predict(load(files(300, None), **settings | {"directed": False}))


def test_a_saved_classifier_encodes_later_files_as_in_training(folder, tmp_path):
    table = accounts()
    data = loaded(folder, table)
    Classifier(GCN, recipe=Recipe(epochs=2)).fit(data).save(tmp_path)
    classifier, rows = Classifier.load(tmp_path), table.index[(table.country != "DE") & table.rate.notna()]
    later = table.loc[rows, table.columns[::-1]].drop(columns="label")
    alone, alike = loaded(folder, later), loaded(folder, later, like=classifier)
    assert alone.x.shape != alike.x.shape and torch.equal(alike.x, data.x[rows])
    assert torch.allclose(classifier.predict(alone), classifier.predict(alike), atol=1e-5)
    with pytest.raises(GraphwardError, match="like=classifier"):
        classifier.predict(alone.subgraph(torch.arange(alone.num_nodes).flip(0)))
    torch.save(data, tmp_path / "g.pt")
    assert torch.equal(load(tmp_path / "g.pt").x, data.x)


def test_later_labels_keep_the_numbers_of_the_classifiers_classes(folder):
    table = accounts().assign(kind=lambda table: table.pop("label").map({0: "ham", 1: "spam"}))
    classifier = Classifier(GCN, recipe=Recipe(epochs=1)).fit(loaded(folder, table, label_column="kind"))
    assert loaded(folder, table[table.kind == "spam"], like=classifier).y.unique().tolist() == [1]


def test_a_clean_shop_is_left_alone_and_its_amounts_serve_as_weights(tmp_path):
    write_shop(tmp_path / "shop", 1500)
    columns = {"source_column": "buyer", "target_column": "seller", "id_column": "account", "label_column": "is_fraud"}
    data = load(tmp_path / "shop", weight_column="amount", **columns)
    purified = Talos().purify(data)
    assert (purified.data.num_edges, float(data.edge_weight.median())) == (data.num_edges, 1)
    assert feature_similarity(data.x).name == "cosine"


@pytest.mark.parametrize("extra", [(1990, 2025), (1_600_000_000, 1_700_000_000)])
def test_a_column_of_years_or_times_does_not_harm_cora(real_data, folder, extra):
    real_data("graphs/cora.npz", "prognn")
    cora = load("cora")
    nodes = pd.DataFrame(cora.x.int().numpy()).add_prefix("w")
    nodes = nodes.join(pd.DataFrame({"when": np.random.default_rng(0).integers(*extra, len(nodes)), "label": cora.y}))
    edges = pd.DataFrame(pairs_of(cora).T.numpy(), columns=["source", "target"])
    data = load(folder(edges=edges.to_csv(index=False), nodes=nodes.to_csv(index_label="id")))
    data.train_mask, data.val_mask, data.test_mask = cora.train_mask, cora.val_mask, cora.test_mask
    assert torch.equal(data.x[:, :-1], cora.x) and Talos()(data).num_edges > 0.9 * data.num_edges
    plain, dated = (accuracy(Classifier(GCN).fit(each).predict(each), cora.y, cora.test_mask) for each in (cora, data))
    assert dated > plain - 0.02
