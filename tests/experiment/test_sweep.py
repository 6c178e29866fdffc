import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax._engine import execution
from bandit_jax._engine.hardware import Hardware
from experiments.instances import spaced

SIZE = {"horizon": 60, "runs": 20}


def test_a_cell_equals_simulate_alone_and_an_empty_one_is_nan():
    def problem(K, discount):
        return None if (K, discount) == (3, 0.9) else spaced(K, 2, discount)

    grid = {"K": [3, 4], "discount": [0.5, 0.9], "tau": [1.0, 0.5], "horizon": [30, 60]}
    data = bj.sweep(problem, lambda tau: bj.BCMPTS(temperature=tau), grid=grid, runs=20).data
    for discount, tau, horizon in [(0.5, 0.5, 30), (0.9, 1.0, 60)]:
        policy = bj.BCMPTS(temperature=tau)
        alone = bj.simulate(problem(4, discount), policy, horizon=horizon, runs=20).data
        cell = data.sel(K=4, discount=discount, tau=tau, horizon=horizon, round=alone["round"])
        for name in ("final_regret", "regret_mean", "pulls", "effective_pulls", "bound"):
            np.testing.assert_array_equal(cell[name], alone[name])
    assert data.final_regret.sel(K=3, discount=0.9).isnull().all()
    assert data.regret_mean.sel(horizon=30, round=60).isnull().all()
    assert data.pulls.sel(K=3, arm=3).isnull().all()


def test_fifty_discounts_compile_once_for_each_policy(compiles):
    grid = {"discount": np.linspace(0.02, 1, 50)}
    policies = [bj.Greedy(), bj.Uniform()]
    result = bj.sweep(lambda discount: spaced(6, 2, discount), policies, grid=grid, **SIZE)
    assert len(compiles) == 2
    reached = result.data.effective_pulls.sum("arm")
    np.testing.assert_allclose(reached, [60 * (1 + grid["discount"])] * 2, rtol=1e-6)


def test_a_plan_for_a_gpu_joins_shapes_and_gives_the_same_runs(monkeypatch):
    def sweep():
        grid = {"K": [3, 4], "discount": [0.5, 0.9]}
        return bj.sweep(
            lambda K, discount: spaced(K, 2, discount), bj.Greedy(), grid=grid, horizon=502, runs=20
        ).data

    expected, blocks, plan = sweep(), [], execution.plan
    gpu = Hardware.present()._replace(is_cpu=False, workers=2, block_bytes=2**30)
    monkeypatch.setattr(Hardware, "present", lambda: gpu)
    monkeypatch.setattr(execution, "plan", lambda *args: blocks.extend(plan(*args)) or blocks)
    assert sweep().equals(expected)
    assert [len(block.parts) for block in blocks] == [2]


def test_a_bad_cell_is_named_before_anything_runs(simulated):
    with pytest.raises(ValueError, match="cell K=2, L=3: plays is 3"):
        bj.sweep(spaced, bj.MPTS(), grid={"K": [4, 2], "L": [3]}, **SIZE)
    models = {"position": spaced(3, 2), "cascade": bj.CascadeClick([0.1, 0.2], 1)}
    with pytest.raises(ValueError, match="cell model=cascade: PBMUCB cannot run"):
        bj.sweep(lambda model: model, bj.PBMUCB(), grid={"model": models}, **SIZE)
    with pytest.raises(ValueError, match="cell K=3: policies is empty"):
        bj.sweep(spaced, lambda K: [bj.MPTS()] * (K - 3), grid={"K": [4, 3]}, **SIZE)
    assert not simulated


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"run": [1]}, "reserved"),
        ({"k": [3]}, "'k' is taken by neither"),
        ({"K": []}, "empty"),
        ({"K": [3, 3]}, "2 times"),
        ({"horizon": [10]}, "horizon once"),
    ],
)
def test_a_bad_grid_is_named(grid, message):
    with pytest.raises(ValueError, match=message):
        bj.sweep(spaced, bj.MPTS(), grid=grid, **SIZE)


def test_results_too_large_for_memory_are_refused_with_their_size():
    def problem(a, b):
        pytest.fail("a cell was built")

    with pytest.raises(MemoryError, match=r"would take [\d,.]+ GB"):
        bj.sweep(problem, bj.MPTS(), grid={"a": range(999), "b": range(999)}, horizon=9, runs=10**7)
