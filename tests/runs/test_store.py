from pathlib import Path

import pytest
from commands import TINY, command, records

from graphward.runs.cell import run_folder

RUN = (*TINY, "defense=none", "baselines=false", "name=x")


def rates(folder):
    return {
        path.parent.relative_to(folder / "outputs").parts[:2]: (record["config"]["attack"]["rate"], record["status"])
        for path, record in records(folder).items()
    }


def test_a_run_with_other_settings_keeps_the_earlier_one_and_its_files(tmp_path):
    command(tmp_path, *RUN, "attack.rate=0.1")
    first = (tmp_path / "outputs/x/perturbation.npz").read_bytes()
    command(tmp_path, *RUN, "attack.rate=0.2")
    assert rates(tmp_path) == {("x",): (0.2, "ok"), ("x", "kept"): (0.1, "ok")}
    assert [path.read_bytes() for path in tmp_path.glob("outputs/x/kept/*/perturbation.npz")] == [first]

    command(tmp_path, *RUN, "attack.rate=0.1")
    command(tmp_path, *RUN, "attack.rate=0.1")
    assert len(records(tmp_path)) == 2 and rates(tmp_path) == {("x",): (0.1, "ok"), ("x", "kept"): (0.2, "ok")}


def test_a_failed_rerun_leaves_the_good_record_and_is_cleared_by_a_good_one(tmp_path, monkeypatch):
    command(tmp_path, *RUN)
    good = records(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("graphward.runs.run.graph_section", lambda _: 1 / 0)
        command(tmp_path, *RUN)
    assert rates(tmp_path) == {("x",): (0.25, "ok"), ("x", "kept"): (0.25, "failed")}
    assert good.items() <= records(tmp_path).items()
    command(tmp_path, *RUN)
    assert rates(tmp_path) == {("x",): (0.25, "ok")}


def test_any_name_is_its_own_folder_under_outputs():
    odd = ["../up", "/etc", "..", ".", "", "a/../..", "<script>", "<script/>", "_%&", "${x}", "%j", "a\nb", "x" * 999]
    folders = [run_folder(name) for name in odd]
    assert len(set(folders)) == len(odd)
    for folder in folders:
        assert Path("/outputs", folder).resolve().parent == Path("/outputs")
        assert len(folder) < 100 and not set(folder) & set("%$<&\n")
    assert [run_folder(name) for name in ("alpha-study", "paper/table 2", 7)] == ["alpha-study", "paper/table 2", "7"]
