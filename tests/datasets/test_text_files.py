import csv
import io
import logging

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphward import GraphwardError, load
from graphward.datasets.files import read_graph
from graphward.graph.edges import degrees, pairs_of

EDGES = "source,target\n007,7\n7,NA\nNA,Zoë\n"
NODES = "id,label,a,b\n7,cat,0.5,1\nZoë,dog,1.25,0\n007,cat,-2,0\nNA,,3,1\n"
LINKS = {frozenset(pair) for pair in [("007", "7"), ("7", "NA"), ("NA", "Zoë")]}
PAIR = "source,target\na,b\n"


def links(graph):
    return {frozenset(graph.ids[pair]) for pair in pairs_of(graph.data).T.tolist()}


def quoted(text):
    return "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in text.splitlines())


def with_row_numbers(text):
    return "".join(f"{number - 1 if number else ''},{line}\n" for number, line in enumerate(text.splitlines()))


SAVED_AS = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "quotes": quoted,
    "padded quotes": lambda text: quoted(text).replace(",", ", "),
    "padding": lambda text: text.replace(",", " , "),
    "header case": lambda text: text.replace("source,target", " Source,TARGET ").replace("id,label", "ID, Label"),
    "src and dst": lambda text: text.replace("source,target", "src,dst"),
    "other header": lambda text: text.replace("source,target", "paper,cites"),
    "no edge header": lambda text: text.replace("source,target\n", ""),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n  \n"),
    "title": lambda text: "Links from March to May\nExported, by me\n\n" + text,
    "comments": lambda text: '# A 5" graph, small\n' + text.replace("\n", "\n# note, more\n", 2),
    "commented header": lambda text: "# " + text,
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "repeated header": lambda text: text + text.splitlines()[0] + "\n",
    "row numbers": with_row_numbers,
}


@pytest.mark.parametrize("style", SAVED_AS)
def test_files_as_other_tools_save_them_read_like_clean_ones(folder, style):
    graph = read_graph(folder(edges=SAVED_AS[style](EDGES), nodes=SAVED_AS[style](NODES)))
    assert list(graph.ids) == ["7", "Zoë", "007", "NA"]
    assert links(graph) == LINKS
    assert graph.data.x.tolist() == [[0.5, 1], [1.25, 0], [-2, 0], [3, 1]]
    assert graph.data.y.tolist() == [0, 1, 0, -1]
    assert graph.class_names == ["cat", "dog"]


@pytest.mark.parametrize(
    "text",
    [
        "# Directed graph: from a to b\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t30\n",
        "# FromNodeId ToNodeId\n1\t2\n2\t30\n",
        "1 2\n2   30 \n",
        "1;2;0,5\n2;30;1,5\n",
        "My graph\n1,2\n2,30\n",
        "user,friend\n1,2\n2,30\n",
        "weight,to,from\n5,1,2\n6,2,30\n",
    ],
)
def test_an_edge_list_alone_has_no_features_labels_or_masks(folder, text):
    home = folder(edges=text)
    assert links(read_graph(home)) == {frozenset(["1", "2"]), frozenset(["2", "30"])}
    assert set(load(home).keys()) == {"edge_index", "num_nodes", "name"}


def test_ids_are_remapped_and_clean_ups_are_counted(folder, caplog):
    home = folder(edges="source,target,w\n6,2,a\n4,2,b\n2,4,c\n4,2,d\n6,6,e\n", nodes="id,f\n4,40\n2,20\n6,60\n")
    with caplog.at_level(logging.INFO, "graphward"):
        graph = read_graph(home)
    assert graph.data.x[graph.data.edge_index, 0].T.tolist() == [[40, 20], [20, 40], [20, 60], [60, 20]]
    assert graph.cleanups == {"loops": 1, "duplicates": 1, "one_way": 1, "unknown_edges": 0, "nodes_dropped": 0}
    assert all(words in caplog.text for words in ("1 self-loop", "1 duplicate", "1 one-way"))
    assert list(graph.edge_table["w"]) == list("abcde")
    assert graph.edge_nodes.tolist() == [[2, 0, 1, 0, 2], [1, 1, 0, 1, 2]]


def test_unknown_ids_name_the_line_the_count_and_the_setting(folder):
    home = folder(edges="# note\nsource,target,w\n4,2,x\n\n2,9,y\n8,4,z\n", nodes="id\n4\n2\n")
    with pytest.raises(GraphwardError, match=r"edges.csv, line 5: '9'.* 2 edge.*dataset.drop_unknown=true"):
        read_graph(home)
    graph = read_graph(home, drop_unknown=True)
    assert (graph.cleanups["unknown_edges"], list(graph.edge_table["w"])) == (2, ["x"])


def test_the_largest_component_is_taken_only_when_asked(folder):
    chains = [(node, node + 1) for node in [*range(4), *range(5, 29)]]
    home = folder(edges="source,target,w\n" + "".join(f"{u},{v},{u}\n" for u, v in chains))
    largest = read_graph(home, largest_component=True)
    assert sorted(map(int, largest.ids)) == list(range(5, 30))
    assert list(largest.edge_table["w"]) == list(largest.ids[largest.edge_nodes[0].numpy()])
    assert (largest.data.num_nodes, load(home).num_nodes) == (25, 30)


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        ("", None, "holds no rows"),
        ("source,target\n", None, "no edge"),
        ("a\nb\n", None, "line 1: found no header"),
        ("source,target\na,b\nc\n", None, r"line 3: 1 cell"),
        ("source,target\na,b\nc,d,e\n", None, r"line 3: 3 cell"),
        ('source,target,note\na,b,"two\nlines"\nc,,x\n', None, "line 4: the id in column 'target' is empty"),
        ('source,target\na,"b\nc,d\n', None, "line 2: a quote"),
        ('source,target\na,"b\nc,d\ne,"f\n', None, "line 2: a quote"),
        ("ann,bob\ncat,dan\n", None, "line 1.*dataset.header"),
        ("Doe, J;Roe, K\nRoe, K;Poe, E\n", None, "dataset.delimiter to semicolon or comma"),
        (EDGES.encode("cp1252"), None, "line 4.*dataset.encoding"),
        (PAIR.encode("utf-16-le"), None, "dataset.encoding"),
        (PAIR, "a,1\nb,2\n", "no column named id"),
        (PAIR, "id\n", "lists no nodes"),
        (PAIR, "id,f\na,1\nb,2\nTotal,3\n", "line 4: 'Total' looks like a row of totals"),
        ("1,2\n2,3\nTotal,5\n", None, "line 3: 'Total' looks like a row of totals"),
        ("source,target\n7,8\n", "id\n007\n8\n", "'007' is not '7'"),
        ("source,target\nZoe\u0308,8\n", "id\nZoë\n8\n", r"'Zo\\xeb' is not 'Zoe\\u0308'"),
        (PAIR, "id\na\nb\na\n", "line 4: the id 'a' is already on line 2"),
        (PAIR, "id,label,Label\na,1,1\nb,1,1\n", "mean the same"),
        (PAIR, "id,city\na,1\nb,Oslo\n", "line 3: 'Oslo' in column 'city'.*ignore_columns"),
        (PAIR, "id,f\na,01/02/2024\nb,03/04/2024\n", "line 2: '01/02/2024'.*dataset.dates"),
        (PAIR, "id,f\na,2024-01-02\nb,2024-13-45\n", "line 3: '2024-13-45'.*not a date"),
        (PAIR, "id,label\na,-1\nb,0\nc,1\n", "line 2: the label '-1'.*missing_labels"),
        (PAIR, "id,label\na,spam\nb,ham\nc,Unknown\n", "line 4: the label 'Unknown'.*missing_labels"),
        (PAIR, "id,label\na,Co\nb,CO\n", "dataset.label_case"),
        ("2024-01-01,a,b\n2024-01-01,b,c\n", None, "dataset.source_column"),
        ("".join(f"{9000 + row},c{row % 5},m{row % 3}\n" for row in range(30)), None, "dataset.source_column"),
        ("sender,receiver,source,destination\na,b,DE,US\n", None, "dataset.source_column"),
        ("source,target\na,NULL\n", None, "'NULL' is a missing value"),
        ("source,target\n1,4.00012E+15\n", None, "has rounded"),
        ("source,target\na,b\nTotal,-\nExported,today\n", None, "line 3: 'Total'"),
        (PAIR, "key,label\na,0\nb,1\n", "dataset.id_column"),
        ("5 6\n11 12\n12 13\n13 14\n14 15\n15 11\n11 13\n", None, "line 1: '5 6'.*dataset.header"),
        ("when,who,whom\n1700,1,2\n1701,2,3\n", None, "when, who, whom.*dataset.source_column"),
        ("when,who,whom\n1700,ann,bob\n1701,bob,cy\n", None, "dataset.header"),
        ("who,whom,amount\nann,bob,5\nbob,cy,7\n", None, "who, whom, amount.*dataset.source_column"),
        ("1700,1,2\n1701,2,3\n1702,3,1\n1703,4,1\n", None, "dataset.source_column.*2 and 3"),
        (PAIR, "id,f\na,1e99\nb,inf\n", "line 2: '1e99'"),
        (PAIR, 'id,f\na,1\nb,"1,234"\n', "line 3: '1,234'.*dataset.decimal"),
        (PAIR, "id;f\na;1\nb;1.234\n", "line 3: '1.234'.*dataset.decimal"),
        (PAIR, "id;f;g\na;0,5;1\nb;1;1.234\n", "line 3: '1.234'"),
        (PAIR, "id,label\na,EU\nb,NA\n", "line 3: the label 'NA'.*missing_labels"),
        (PAIR, "id,label,split\na,1,train\nb,0,tset\n", "line 3: the split.*'tset'"),
    ],
)
def test_bad_or_ambiguous_files_are_refused_with_the_cause(folder, edges, nodes, message):
    with pytest.raises(GraphwardError, match=message):
        read_graph(folder(edges=edges) if nodes is None else folder(edges=edges, nodes=nodes))


@pytest.mark.parametrize(
    ("edges", "options", "ids"),
    [
        ("ann,bob\ncat,dan\n", {"header": True}, {"cat", "dan"}),
        ("ann,bob\ncat,dan\n", {"header": False}, {"ann", "bob", "cat", "dan"}),
        ("5 2\n11 12\n12 13\n", {"header": True}, {"11", "12", "13"}),
        ("when,who,whom\n17,a,b\n", {"source_column": "Who", "target_column": "whom"}, {"a", "b"}),
        ("2,3,4\n3,5,6\n", {"source_column": 2, "target_column": 3}, {"3", "4", "5", "6"}),
        ("~id,~from,~to,~label\n100,1,2,link\n", {}, {"1", "2"}),
        (":START_ID(User),role,:END_ID(User),:TYPE\n1,r0,2,KNOWS\n", {}, {"1", "2"}),
        ("timestamp,sender,receiver\n1700000001,1,2\n", {}, {"1", "2"}),
        ("source,target\n0,1.0\n1,2.0\n2,0.0\n", {}, {"0", "1", "2"}),
        ("memo,source,target\nx,a,b\n# 1042,b,c\n% fee,c,d\n# a note\n", {}, {"a", "b", "c", "d"}),
        ("% sym unweighted\n1 2\n2 3\n", {}, {"1", "2", "3"}),
        ("source,target\n1,2,\n2,3, ,\n", {}, {"1", "2", "3"}),
        ('source,target\n"a\n# b",c\n', {}, {"a\n# b", "c"}),
        ("from,to\nto,go\n", {"header": False}, {"from", "to", "go"}),
        ("Doe, J;Roe, K\nRoe, K;Poe, E\n", {"delimiter": "semicolon"}, {"Doe, J", "Roe, K", "Poe, E"}),
        (EDGES.encode("utf-16"), {"encoding": "utf-16"}, {"007", "7", "NA", "Zoë"}),
        ('#ai,#ml\n#ml,"# 1"\n"# 1",#ai\n', {}, {"#ai", "#ml", "# 1"}),
    ],
)
def test_settings_settle_an_edge_list(folder, edges, options, ids):
    assert set(read_graph(folder(edges=edges), **options).ids) == ids


@pytest.mark.parametrize(
    ("nodes", "options", "values"),
    [
        ("id,f\na,TRUE\nb,false\n", {}, [1, 0]),
        ("id;f\na;\N{MINUS SIGN}0,5\nb;2\n", {}, [-0.5, 2]),
        ("id,f\na,+1e-1\nb, .5\n", {}, [0.1, 0.5]),
        ('id,f\na,"$1,234.50"\nb,(2.5)\n', {}, [1234.5, -2.5]),
        ("id;f\na;R$ 13,50\nb;2,5 kr\n", {}, [13.5, 2.5]),
        ('id,f\na,"1,10,000.50"\nb,$-\n', {}, [110_000.5, 0]),
        ('id,items,f\na,"[1, 2]",1\nb,"[3, 4]",2\n', {"ignore_columns": ["items"]}, [1, 2]),
        ("id;f\na;1 234,5 €\nb;50 %\n", {}, [1234.5, 0.5]),
        ("id;f\na;1.234,5\nb;1,234\n", {}, [1234.5, 1.234]),
        ("id;f\na;1.234\nb;0.5\n", {}, [1.234, 0.5]),
        ("id;f\na;1.234\nb;2\n", {"decimal": "comma"}, [1234, 2]),
        ('id,f\na,"1,234"\nb,2\n', {"decimal": "point"}, [1234, 2]),
        ("id,f\na,\nb,NA\n", {"fill_missing": -1}, [-1, -1]),
        ("id,City,f\na,Oslo,1\nb,Rome,2\n", {"ignore_columns": ["city"]}, [1, 2]),
        ("id,kind,f\na,x,1\nb,y,2\n", {"label_column": "kind"}, [1, 2]),
    ],
)
def test_feature_cells(folder, nodes, options, values):
    assert read_graph(folder(edges=PAIR, nodes=nodes), **options).data.x.flatten().tolist() == pytest.approx(values)


@pytest.mark.parametrize(
    ("labels", "options", "y"),
    [
        (["1.0", "1", "0"], {}, [1, 1, 0]),
        (["10", "2020", "9"], {}, [1, 2, 0]),
        (["-1", "1", ""], {}, [0, 1, -1]),
        (["-1", "1", "0"], {"missing_labels": [-1]}, [-1, 1, 0]),
        (["#VALUE!", "1", "0"], {}, [-1, 1, 0]),
        (["TRUE", "1", "0"], {}, [1, 1, 0]),
        (["-100", "1", "0"], {}, [-1, 1, 0]),
        (["unknown", "1", "0"], {}, [-1, 1, 0]),
        (["Spam", "ham", "spam"], {}, [0, 1, 0]),
        (["Spam", "ham", "spam"], {"label_case": "exact"}, [0, 1, 2]),
        (["1", "2", "3"], {}, [0, 1, 2]),
        (["-1", "1", "0"], {"missing_labels": []}, [0, 2, 1]),
        (["NA", "1", "0"], {}, [-1, 1, 0]),
        (["NA", "EU", "AS"], {"missing_labels": []}, [2, 1, 0]),
        (["NA", "EU", "AS"], {"missing_labels": ["NA"]}, [-1, 1, 0]),
        (["", "", ""], {}, None),
    ],
)
def test_labels(folder, labels, options, y):
    nodes = "id,label\n" + "".join(f"{node},{label}\n" for node, label in zip("abc", labels, strict=True))
    data = read_graph(folder(edges=PAIR, nodes=nodes), **options).data
    assert (data.y if y is None else data.y.tolist()) == y


def test_a_files_own_split_is_used_and_leaves_out_unlabelled_nodes(folder):
    data = load(folder(edges=PAIR, nodes="id,label,split\na,x,Train\nb,y,valid\nc,x,test\nd,,train\ne,y,\n"))
    assert [data[key].nonzero().flatten().tolist() for key in ("train_mask", "val_mask", "test_mask")] == [
        [0],
        [1],
        [2],
    ]


def test_labels_without_a_split_get_a_seeded_one(folder):
    home = folder(edges="0,1\n", nodes="id,label\n" + "".join(f"{node},{node % 2}\n" for node in range(60)))
    assert int(load(home).train_mask.sum()) == 6
    assert torch.equal(load(home).train_mask, load(home).train_mask)
    assert not torch.equal(load(home).train_mask, load(home, split_seed=1).train_mask)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop_unkown": True}, "Did you mean drop_unknown"),
        ({"drop_unknown": "yes"}, "dataset.drop_unknown"),
        ({"encoding": "klingon"}, "dataset.encoding"),
        ({"split_column": 0}, "dataset.split_column does not apply"),
        ({"delimiter": ":"}, "dataset.delimiter"),
        ({"fill_missing": "zero"}, "dataset.fill_missing"),
        ({"ignore_columns": ["c"]}, "dataset.ignore_columns.*no column 'c'"),
        ({"label_column": "lable"}, "dataset.label_column.*Did you mean label"),
    ],
)
def test_bad_settings_name_their_key(folder, options, message):
    with pytest.raises(GraphwardError, match=message):
        read_graph(folder(edges=EDGES, nodes=NODES), **options)


def test_paths(folder, tmp_path):
    home = folder(edges=EDGES, nodes=NODES)
    assert read_graph(home / "edges.csv").paths == read_graph(home).paths == [home / "edges.csv", home / "nodes.csv"]
    (home / "Edges.tsv").write_text("a\tb\n")
    (home / "graph.ods").touch()
    for path, message in [
        (home, "both Edges.tsv and edges.csv"),
        (tmp_path, "has no edges.csv"),
        (home / "graph.ods", "cannot read"),
        (home / "absent", "does not exist"),
    ]:
        with pytest.raises(GraphwardError, match=message):
            read_graph(path)


def test_a_file_too_large_for_memory_is_refused_unread(folder):
    home = folder(edges="")
    with (home / "edges.csv").open("wb") as file:
        file.truncate(1 << 40)  # sparse: takes no room on disk
    with pytest.raises(GraphwardError, match=r"edges.csv needs about"):
        read_graph(home)


def test_linqs_text_is_cora_up_to_node_order(real_data):
    root = real_data("linqs/cora.cites", "linqs/cora.content", "graphs/cora.npz")
    text, named = load(root / "linqs", largest_component=True), load("cora")

    def signatures(data):
        """Each node's words, class size and degree, and each edge as the signatures of its ends."""
        pairs = pairs_of(data)
        sizes, degree = data.y.bincount()[data.y].tolist(), degrees(pairs, data.num_nodes).tolist()
        nodes = list(zip((row.tobytes() for row in data.x.bool().numpy()), sizes, degree, strict=True))
        return sorted(nodes), sorted(sorted([nodes[u], nodes[v]]) for u, v in pairs.T.tolist())

    assert signatures(text) == signatures(named)


def test_linqs_errors_name_the_line(tmp_path):
    (tmp_path / "g.cites").write_text("p1 p2\np2 p9\n")
    with pytest.raises(GraphwardError, match=r"g.content does not exist"):
        read_graph(tmp_path)
    (tmp_path / "g.content").write_text("p1\t0\t1\t\np2\t1\t1\t\n")
    with pytest.raises(GraphwardError, match="features or labels"):
        read_graph(tmp_path)
    (tmp_path / "g.content").write_text("p1\t0\t1\tAI\np2\t1\t1\tDB\n")
    with pytest.raises(GraphwardError, match=r"g.cites, line 2: 'p9'"):
        read_graph(tmp_path)
    data = read_graph(tmp_path / "g.cites", drop_unknown=True).data
    assert (data.x.tolist(), data.y.tolist()) == ([[0, 1], [1, 1]], [0, 1])


any_id = st.text(st.sampled_from("ab07 ,;\t\"'#=\n|é"), min_size=1, max_size=5).filter(lambda id: id == id.strip())


@given(
    ids=st.lists(any_id, min_size=2, max_size=6, unique=True),
    delimiter=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n"]),
    values=st.lists(st.floats(-1e6, 1e6, width=32), min_size=6, max_size=6),
)
def test_any_ids_and_numbers_are_read_back(folder, ids, delimiter, newline, values):
    def table(rows):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
        return text.getvalue()

    chain = [(ids[index], ids[index + 1]) for index in range(len(ids) - 1)]
    nodes = table([("id", "f"), *zip(ids, values, strict=False)])
    graph = read_graph(folder(edges=table([("source", "target"), *chain]), nodes=nodes), decimal="point")
    assert list(graph.ids) == ids
    assert links(graph) == set(map(frozenset, chain))
    assert graph.data.x.flatten().tolist() == values[: len(ids)]


scraps = st.lists(st.sampled_from([*'ab1,,;\t "#.-\r\n\n\n', "id", "label", "source,target\n", "1,a\n"]), max_size=20)


@given(edges=scraps, nodes=st.none() | scraps)
def test_any_text_gives_a_sound_graph_or_a_short_error(folder, edges, nodes):
    home = folder(edges="".join(edges), nodes="".join(nodes or []))
    if nodes is None:
        (home / "nodes.csv").unlink()
    try:
        graph = read_graph(home)
    except GraphwardError as error:
        assert ".csv" in str(error) and "\n" not in str(error)
    else:
        assert graph.data.validate() and graph.data.is_undirected() and graph.ids.is_unique
