"""Paths and names stay as typed, and Hydra's usual options work."""

import pytest
from commands import TINY, command, records
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from graphward.cli.arguments import quote_text

KEYS = [
    "dataset.path",
    "dataset.edges",
    "dataset.nodes_file",
    "dataset.label_column",
    "dataset.source_column",
    "out",
    "name",
    "classifier",
    "checkpoint",
    "attack.path",
    "split.path",
    "paths.cache",
    "paths.data",
    "hydra.run.dir",
]
QUICK = (*TINY, "defense=none", "baselines=false", "save_classifier=false")


def value(argument):
    return OverridesParser.create().parse_overrides([quote_text(argument)])[0].value()


@pytest.mark.parametrize("key", KEYS)
def test_a_path_or_a_name_is_text(key):
    texts = ["2024_01", "1.10", "1e3", "true", "nan", "+7", "~/a b", "data (1)/x.csv", "données", "[a]", "a=b", "it's"]
    assert [value(f"{key}={text}") for text in texts] == texts


@given(st.text("019_.e-+ab/ ()[]{}:=&'é", min_size=1).filter(lambda text: text == text.strip() and text[0] != "'"))
def test_any_text_survives_and_is_quoted_once(text):
    assert value(f"out={text}") == text and quote_text(quote_text(f"out={text}")) == quote_text(f"out={text}")


def test_hydras_own_forms_keep_their_meaning():
    assert [value(each) for each in ("checkpoint=null", "dataset.split_column=0", "name='a,b'")] == [None, 0, "a,b"]
    assert quote_text("dataset.path=2024_01,b") == "dataset.path='2024_01',b"
    assert value("dataset.ignore_columns=[2024_01, b]") == ["2024_01", "b"]
    assert [quote_text(each) for each in ("name=${seed}", "name=range(0,2)")] == ["name=${seed}", "name=range(0,2)"]


@pytest.fixture
def own_graph(tmp_path):
    (folder := tmp_path / "2024_01").mkdir()
    (folder / "edges.csv").write_text("source,target\n" + "".join(f"{n},{(n + 2) % 60}\n" for n in range(60)))
    (folder / "nodes.csv").write_text("id,1_0,f\n" + "".join(f"{n},{n % 2},{n % 3}\n" for n in range(60)))
    return ("dataset=file", "dataset.path=2024_01", "dataset.label_column=1_0", "hydra.job.chdir=true")


def test_every_command_takes_folders_that_look_like_numbers(tmp_path, own_graph):
    run = (*own_graph, "defense=none", TINY[-1], "paths.cache=1_1", "hydra.run.dir=2_2")
    purify = (*own_graph, "defense=jaccard", "defense.threshold=0.01", "out=2024_01_05", "hydra.run.dir=elsewhere")
    predict = (*own_graph, "classifier=2_2", "out=1.10", "hydra.run.dir=elsewhere")
    for module, arguments in (("run", run), ("purify", purify), ("predict", predict)):
        ended = command(tmp_path, *arguments, module=module)
        assert ended.status == 0, ended.err
    assert all((tmp_path / path).exists() for path in ("1_1/attack", "2_2/result.json", "2024_01_05/edges.csv", "1.10"))


@pytest.mark.parametrize("per_job", [1, 2])
def test_under_chdir_a_sweeps_paths_start_where_it_was_typed(tmp_path, own_graph, per_job):
    sweep = (
        "-m",
        *own_graph,
        "defense=none",
        TINY[-1],
        "seed=0,1",
        f"hydra.sweeper.cells_per_job={per_job}",
        "name=1_2",
    )
    assert "2 of 2 cells are finished" in command(tmp_path, *sweep).out
    assert {path.parents[1] for path in records(tmp_path)} == {tmp_path / "outputs/1_2"}


@pytest.mark.parametrize(
    ("subdir", "folders"),
    [
        ("${hydra:job.num}_${attack.rate}", {"0_0.25", "1_0.25", "2_0.25"}),
        ("${hydra.job.override_dirname}", None),
        ("same", {"same"}),
    ],
)
def test_a_custom_subdir_is_followed_and_resumed(tmp_path, subdir, folders):
    sweep = ("-m", *QUICK, "name=s", f"hydra.sweep.subdir={subdir}")
    first, more = command(tmp_path, *sweep, "seed=0,1"), command(tmp_path, *sweep, "seed=0,1,2")
    assert (first.status, more.status) == (0, 0) and "2 of 2 cells are finished" in first.out
    assert "2 finished earlier, 1 to run" in more.out and len(records(tmp_path)) == 3
    found = {path.relative_to(tmp_path / "outputs/s").parts[0] for path in records(tmp_path)}
    assert found == folders if folders else {name[-6:] for name in found} == {"seed=0", "seed=1", "seed=2"}


def test_a_preset_takes_further_settings_without_the_flag(tmp_path):
    listing = ("hydra.sweeper.dry_run=true", "hydra.sweeper.check_graphs=false")
    ended = command(tmp_path, "experiment=audit", "attack.rate=0,0.05", "attack.epochs=10", *listing)
    assert ended.status == 0 and ended.out.startswith("5 cells"), ended.err

    (tmp_path / "mine/experiment").mkdir(parents=True)
    preset = "# @package _global_\nhydra: {mode: MULTIRUN, sweeper: {cells: ['attack=prbcd,dice']}}\n"
    (tmp_path / "mine/experiment/own.yaml").write_text(preset)
    ended = command(tmp_path, "--config-dir=mine", "experiment=own", "attack.epochs=10", *listing)
    assert ended.status == 0 and "attack=prbcd attack.epochs=10" in ended.out, ended.err


def test_a_flag_may_stand_between_two_settings(tmp_path):
    (tmp_path / "a=b/model").mkdir(parents=True)
    (tmp_path / "a=b/model/mine.yaml").write_text("defaults: [gcn]\nhidden: 5\n")
    ended = command(tmp_path, *QUICK, "--config-dir", "a=b", "model=mine")
    assert ended.status == 0 and [each["config"]["model"]["hidden"] for each in records(tmp_path).values()] == [5]
