import subprocess
import sys

import pytest

from graphward.support import memory
from graphward.support.errors import GraphwardError
from graphward.support.memory import require_memory


def refusal():
    require_memory(0.4e9, "A little", "")
    with pytest.raises(GraphwardError) as error:
        require_memory(0.6e9, "More", "Use less.")
    return str(error.value)


@pytest.mark.parametrize(
    ("membership", "folder", "name", "none"),
    [
        ("0::/job/step", "job", "memory.max", "max"),
        ("5:cpu:/\n4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "9223372036854771712"),
    ],
)
def test_the_limit_of_a_cgroup_above_the_task_counts(tmp_path, monkeypatch, membership, folder, name, none):
    (tmp_path / "cgroup").write_text(membership)
    (tmp_path / folder / "step").mkdir(parents=True)
    (tmp_path / folder / name).write_text("500000000\n")
    (tmp_path / folder / "step" / name).write_text(none)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert refusal() == "More needs about 0.6 GB and this job's cgroup allows 0.5. Use less."


@pytest.mark.parametrize("given", [{"MEM_PER_NODE": 480}, {"MEM_PER_CPU": 120, "CPUS_ON_NODE": 4}])
def test_what_slurm_gave_counts(monkeypatch, given):
    for name, value in given.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert "Slurm gave this job 0.5" in refusal()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these")
@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_a_ulimit_counts(flag):
    script = "from graphward.support.memory import require_memory as need; need(1e8, 'A', ''); need(2e9, 'B', '')"
    line = ["bash", "-c", f'ulimit {flag} 1000000 && exec "$@"', "bash", sys.executable, "-c", script]
    assert (
        f"B needs about 2.0 GB and ulimit {flag} leaves" in subprocess.run(line, capture_output=True, text=True).stderr
    )
