import errno
import json
import os
import signal
import time

import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax._engine import execution
from bandit_jax._engine.hardware import Hardware
from bandit_jax.experiment.store import Store
from experiments.instances import spaced
from tests.experiment.user_policies import Scripted

SLATE = [0, 1]
# The last horizon would take hours, so a process is always part-way when it is stopped.
SCRIPT = """
import signal, sys
import bandit_jax as bj
from experiments.instances import spaced
signal.signal(signal.SIGINT, signal.default_int_handler)
grid = {"horizon": [int(h) for h in sys.argv[2:]], "discount": [0.5, 0.9]}
options = {"grid": grid, "runs": 16, "store": sys.argv[1]}
bj.sweep(lambda discount: spaced(3, 2, discount), bj.Greedy(), **options)
"""


def sweep(store, horizons=(40,), discounts=(0.5, 0.9), policy=None, **options):
    grid = {"horizon": horizons, "discount": discounts}
    options = {"runs": 16, "store": store, "grid": grid} | options
    return bj.sweep(lambda discount: spaced(3, 2, discount), policy or bj.Greedy(), **options).data


def cells(store):
    return sorted(store.glob("cells/*.npz"))


def wait_for_two_cells(store):
    deadline = time.monotonic() + 120
    while len(cells(store)) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_only_missing_cells_are_computed_and_the_store_loads(tmp_path, simulated):
    first = sweep(tmp_path)
    simulated.clear()
    assert sweep(tmp_path).identical(first)
    assert not simulated
    wider = sweep(tmp_path, discounts=(0.5, 0.6, 0.7, 0.9))
    assert [name.split("=")[-1] for name in simulated] == ["0.6", "0.7"]
    assert wider.sel(discount=[0.5, 0.9]).identical(first)
    assert bj.load(tmp_path).data.identical(wider)


def test_damaged_and_misplaced_cells_are_computed_again(tmp_path, simulated):
    whole = sweep(tmp_path, (40, 50))
    truncated, flipped, replaced, intact = cells(tmp_path)
    truncated.write_bytes(truncated.read_bytes()[:-100])
    with np.load(flipped) as archive:
        numbers = archive["final_regret"]
    flipped.write_bytes(flipped.read_bytes().replace(numbers.tobytes(), (numbers + 1).tobytes()))
    replaced.write_bytes(intact.read_bytes())
    assert bj.load(tmp_path).data.final_regret.notnull().all("run").sum() == 1
    simulated.clear()
    assert sweep(tmp_path, (40, 50)).identical(whole)
    assert len(simulated) == 3


def test_no_damaged_byte_changes_what_a_cell_reads_as(tmp_path):
    store = Store(tmp_path)
    store.write("key", {"x": np.arange(3.0)})
    (path,) = cells(tmp_path)
    content = path.read_bytes()
    for index in range(len(content)):
        path.write_bytes(content[:index] + bytes([content[index] ^ 9]) + content[index + 1 :])
        read = store.read("key")
        assert read is None or read["x"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"runs": 15}, {"record_at": [5]}, {"keep_runs": True}, {"horizons": (41,)}],
)
def test_a_changed_setting_is_not_served_old_cells(tmp_path, change):
    sweep(tmp_path)
    assert sweep(tmp_path, **change).identical(sweep(None, **change))
    assert len(cells(tmp_path)) == 4


def test_edited_code_is_not_served_old_cells(tmp_path, monkeypatch):
    policy = Scripted(lambda *_: jnp.array(SLATE))
    assert not sweep(tmp_path, policy=policy).final_regret.any()
    monkeypatch.setitem(globals(), "SLATE", [0, 2])
    changed_global = sweep(tmp_path, policy=policy).final_regret
    np.testing.assert_allclose(changed_global.mean("run")[0, 0], [2.4, 4.32], rtol=1e-6)
    monkeypatch.setattr(Scripted, "select", lambda self, state, *_: (jnp.array([2, 1]), state))
    np.testing.assert_allclose(sweep(tmp_path, policy=policy).final_regret, 9.6, rtol=1e-6)


def test_a_newer_format_is_refused(tmp_path):
    sweep(tmp_path)
    (manifest,) = tmp_path.glob("sweeps/*.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(ValueError, match="format version 99"):
        bj.load(tmp_path)


def test_a_full_disk_keeps_finished_cells_and_leaves_no_fragment(tmp_path, monkeypatch):
    savez = np.savez

    def fill_up(file, **arrays):
        if cells(tmp_path):
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        savez(file, **arrays)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(np, "savez", fill_up)
        sweep(tmp_path)
    assert len(os.listdir(tmp_path / "cells")) == 1
    assert sweep(tmp_path).identical(sweep(None))


def test_a_slow_cell_does_not_keep_finished_ones_from_the_store(tmp_path, monkeypatch):
    expected, run_block = sweep(None, (50, 40)), execution.run_block

    def held_back(program, inputs, block, task, *rest):
        if task.rounds[-1] == 50:
            wait_for_two_cells(tmp_path)
        return run_block(program, inputs, block, task, *rest)

    four_workers = Hardware.present()._replace(workers=4)
    monkeypatch.setattr(Hardware, "present", lambda: four_workers)
    monkeypatch.setattr(execution, "run_block", held_back)
    assert sweep(tmp_path, (50, 40)).identical(expected)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_process_loses_no_finished_cell(tmp_path, python, simulated, stop):
    process = python(SCRIPT, tmp_path, 40, 2 * 10**9)
    wait_for_two_cells(tmp_path)
    assert process.poll() is None, process.stdout.read()
    process.send_signal(stop)
    assert process.wait(timeout=60) != 0
    resumed = sweep(tmp_path, (40, 50))
    assert all("horizon=50" in name for name in simulated)
    assert resumed.identical(sweep(None, (40, 50)))


def test_two_sweeps_share_a_store(tmp_path, python, simulated):
    for process in [python(SCRIPT, tmp_path, 40, last) for last in (50, 60)]:
        output = process.communicate(timeout=120)[0]
        assert process.returncode == 0, output
    shared = sweep(tmp_path, (40, 50, 60))
    assert not simulated
    assert shared.identical(sweep(None, (40, 50, 60)))
