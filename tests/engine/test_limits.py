import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax._engine.execution import Execution
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.planning import Segment
from bandit_jax._engine.tasks import make_task
from bandit_jax._support import limits

GIGABYTE = str(2**30)
VERSION_2 = {
    "job/memory.max": GIGABYTE,
    "job/step/memory.max": "max",
    "job/cpu.max": "50000 100000",
}
VERSION_1 = {
    "memory/job/memory.limit_in_bytes": GIGABYTE,
    "cpu,cpuacct/cpu.cfs_quota_us": "100000",
    "cpu,cpuacct/cpu.cfs_period_us": "100000",
    "cpu,cpuacct/job/cpu.cfs_quota_us": "-1",
    "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
}


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(limits.os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_settings", limits._settings.__wrapped__)


@pytest.mark.parametrize(
    ("membership", "files"),
    [("0::/job/step", VERSION_2), ("2:cpu,cpuacct:/job\n1:memory:/job", VERSION_1)],
)
def test_a_containers_limits_are_used(tmp_path, membership, files):
    assert limits.usable_cores() == 8
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (limits.usable_cores(), limits.usable_memory()) == (1, 2**30)


def test_a_slurm_jobs_limits_are_used(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1024")
    assert limits.usable_cores() == 3
    with pytest.raises(MemoryError, match=r"may use, 0\.5 GB"):
        bj.simulate(bj.MultiPlay([0.5, 0.4]), bj.MPTS(), horizon=100, runs=10**6, keep_runs=True)


@pytest.mark.parametrize(("arms", "most_lanes"), [(5000, 1), (1000, 16)])
def test_blocks_are_sized_from_the_real_state(arms, most_lanes):
    game = make_game(bj.MultiPlay(np.linspace(0, 1, arms), 3), bj.TopRank(), 10)
    with Execution(1000, 0) as execution:
        blocks = execution.plan([make_task("", game, np.array([10]))], [Segment(0, range(1000))])
    assert max(part.lanes for block in blocks for part in block.parts) <= most_lanes
