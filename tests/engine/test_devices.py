import socket

import pytest

import bandit_jax as bj

SWEEP = """
import bandit_jax as bj
from experiments.instances import spaced

def sweep(store=None):
    grid = {"discount": [0.5, 0.7, 0.9]}
    options = {"grid": grid, "horizon": 50, "runs": 37, "keep_runs": True, "store": store}
    return bj.sweep(lambda discount: spaced(4, 2, discount), bj.BCMPTS(), **options)
"""
JOIN = """
import sys, jax
jax.config.update("jax_cpu_collectives_implementation", "gloo")
address = f"127.0.0.1:{sys.argv[1]}"
jax.distributed.initialize(
    address, 2, int(sys.argv[2]), coordinator_bind_address=address,
    cluster_detection_method="deactivate",
)
"""


def on_one_device(store=None):
    namespace = {}
    exec(SWEEP, namespace)
    return namespace["sweep"](store).data


def finish(process):
    output = process.communicate(timeout=180)[0]
    assert process.returncode == 0, output


def test_four_devices_match_one(tmp_path, python):
    path = tmp_path / "four.nc"
    finish(python(SWEEP + f"sweep().save({str(path)!r})", JAX_NUM_CPU_DEVICES="4"))
    data = bj.load(path).data
    assert data.attrs["device"] == "4 x cpu"
    assert data.equals(on_one_device())


@pytest.mark.slow
def test_two_processes_match_one_though_their_stores_differ(tmp_path, python):
    expected = on_one_device(tmp_path / "store0")
    next(tmp_path.glob("store0/cells/*/*.npz")).unlink()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    script = JOIN + SWEEP + "sweep(sys.argv[3]).save(sys.argv[4])"
    processes = [
        python(
            script,
            port,
            rank,
            tmp_path / f"store{rank}",
            tmp_path / f"{rank}.nc",
            no_proxy="127.0.0.1",
        )
        for rank in range(2)
    ]
    for rank, process in enumerate(processes):
        finish(process)
        data = bj.load(tmp_path / f"{rank}.nc").data
        assert data.attrs["device"] == "2 x cpu"
        assert data.equals(expected)
