import csv

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphward import GraphwardError, load
from graphward.datasets.export import write_purified
from graphward.datasets.files import SourceGraph, read_graph
from graphward.graph.edges import pairs_of

# The pairs are (007, 7), (007, NA) and (7, NA), in that order.
EDGES = "weight,src,dst,note\n1.50,NA,7,first\n02,7,007,\n3,7,NA,again\n4,NA,NA,loop\n5,007,NA,x\n"
NODES = "id\n007\n7\nNA\nlone\n"
SCORES = torch.tensor([0.5, -1, 0.25])


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture
def source(folder):
    return read_graph(folder(edges=EDGES, nodes=NODES))


def test_ids_direction_order_and_columns_come_back_unchanged(source, tmp_path):
    edges, scores = write_purified(tmp_path / "out", source, pairs_of(source.data)[:, [0, 2]], SCORES)
    assert edges.read_text() == "source,target,weight,note\nNA,7,1.50,first\n7,007,02,\n7,NA,3,again\nNA,NA,4,loop\n"
    assert scores.read_text() == "source,target,score,removed\n007,NA,-1,true\nNA,7,0.25,false\n7,007,0.5,false\n"


def test_added_edges_are_marked_under_a_name_that_is_free(folder, tmp_path):
    source = read_graph(folder(edges="source,target,added\na,b,2020\nb,c,2021\n"))
    edges, _ = write_purified(tmp_path / "out", source, torch.tensor([[0, 2, 0], [1, 0, 2]]), torch.zeros(2))
    assert edges.read_text() == "source,target,added,added_2\na,b,2020,false\na,c,,true\n"


def test_every_edge_may_go(source, tmp_path):
    edges, scores = write_purified(tmp_path / "out", source, torch.empty(2, 0).long(), SCORES)
    assert [row[3] for row in rows(edges)[1:]] == ["loop"] and [row[3] for row in rows(scores)[1:]] == ["true"] * 3


def test_a_named_graph_is_written_in_node_numbers(tmp_path):
    data = load("synthetic", nodes=100)
    pairs = pairs_of(data)
    edges, scores = write_purified(tmp_path, SourceGraph.of(data), pairs[:, 10:], torch.arange(pairs.shape[1]))
    assert [[int(cell) for cell in row] for row in rows(edges)[1:]] == pairs[:, 10:].T.tolist()
    assert [row[3] for row in rows(scores)[1:]] == ["true"] * 10 + ["false"] * (pairs.shape[1] - 10)


def test_formulas_are_exact_for_programs_and_text_for_spreadsheets(folder, tmp_path):
    source = read_graph(folder(edges="source,target\n=1+1,007\n"))
    edges, scores, for_spreadsheets = write_purified(tmp_path, source, pairs_of(source.data), torch.zeros(1))
    assert rows(edges)[1] == rows(scores)[1][:2] == ["=1+1", "007"]
    assert rows(for_spreadsheets)[1][:2] == ["'=1+1", "'007"]

    source = read_graph(folder(edges="source,target\n-1,2\n"))
    write_purified(tmp_path, source, pairs_of(source.data), torch.zeros(1), overwrite=True)
    assert not for_spreadsheets.exists()


def test_neither_the_input_nor_an_earlier_output_is_overwritten_unasked(source, tmp_path):
    pairs, home = pairs_of(source.data), source.paths[0].parent
    with pytest.raises(GraphwardError, match="is the input"):
        write_purified(home, source, pairs, SCORES, overwrite=True)
    assert (home / "edges.csv").read_text() == EDGES
    write_purified(tmp_path / "out", source, pairs, SCORES)
    with pytest.raises(GraphwardError, match="already exists"):
        write_purified(tmp_path / "out", source, pairs, SCORES)


def test_a_folder_that_would_no_longer_load_is_refused(tmp_path):
    (tmp_path / "edges.tsv").write_text("source\ttarget\na\tb\n")
    source = read_graph(tmp_path)
    with pytest.raises(GraphwardError, match="holds a graph's edges already"):
        write_purified(tmp_path, source, pairs_of(source.data), torch.zeros(1), overwrite=True)
    assert read_graph(tmp_path).paths == source.paths


@pytest.mark.parametrize("stage", ["writing", "moving"])
def test_a_failed_write_leaves_the_earlier_output_whole(source, tmp_path, stage):
    out, pairs = tmp_path / "out", pairs_of(source.data)
    write_purified(out, source, pairs, SCORES)
    (out / "taken").mkdir()
    before = {path.name: path.is_file() and path.read_bytes() for path in out.iterdir()}

    def fail(draft):
        (draft / ("taken" if stage == "moving" else "no/such")).write_text("")

    with pytest.raises(GraphwardError, match="Nothing there has changed"):
        write_purified(out, source, pairs[:, :1], -SCORES, True, fail)
    assert {path.name: path.is_file() and path.read_bytes() for path in out.iterdir()} == before


def test_a_folder_that_cannot_be_made_is_named(source):
    with pytest.raises(GraphwardError, match="Cannot write to"):
        write_purified(source.paths[0] / "out", source, pairs_of(source.data), SCORES)


cell = st.text(st.sampled_from('a0 ,;\t"#=\n\ré'), max_size=5)


@given(ids=st.lists(cell.filter(lambda id: id and id == id.strip()), min_size=2, max_size=2, unique=True), note=cell)
def test_any_text_survives_writing_and_reading_again(tmp_path, ids, note):
    with (tmp_path / "edges.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([["source", "target", "note"], [*ids, note]])
    source = read_graph(tmp_path)
    write_purified(tmp_path / "out", source, pairs_of(source.data), torch.zeros(1), overwrite=True)
    assert rows(tmp_path / "out/edges.csv")[1:] == [[*ids, note]]
    again = read_graph(tmp_path / "out")
    assert (list(again.ids), list(again.edge_table["note"])) == (ids, [note])
