"""Files that an earlier version wrote. They are never made again: later versions must open them.

Each holds a sweep of MP-TS and the oracle on the means 0.7, 0.5 and 0.2, with 2 plays, 20 rounds
and 4 runs, over the discounts 0.5 and 1. Format 2 adds two measures: `best_set` as "right", and
the step's pulls as "pulls". Its store was filled in two calls, of 3 runs and then 4.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import bandit_jax as bj

SAVED = Path(__file__).parent / "format-1"
FINAL = [[1.95, 2.8, 2.05, 4.4], [0.9, 1.4, 1.4, 1.5]]


@pytest.mark.parametrize("name", ["result.nc", "store"])
def test_format_1_opens_whole(name, make):
    result = bj.load(SAVED / name)
    data = result.data
    assert dict(data.regret.sizes) == {"policy": 2, "discount": 2, "run": 4, "round": 3}
    assert data.arm.values.tolist() == ["a", "b", "c"]
    assert all(variable.notnull().all() for variable in data.values())
    np.testing.assert_allclose(data.final_regret.sel(policy="mp-ts"), FINAL, rtol=1e-6)
    assert (data.pulls.sel(policy="oracle") == [20, 20, 0]).all()
    assert json.loads(data.environment.sel(discount=0.5).item())["means"] == [0.7, 0.5, 0.2]
    assert data.equals(bj.load(SAVED / "result.nc").data)
    assert len(result.summary()) == 4
    assert result.plot().lines


@pytest.mark.parametrize("name", ["result.nc", "store"])
def test_format_2_opens_whole(name, make):
    result = bj.load(SAVED.with_name("format-2") / name)
    data = result.data
    assert (data.format_version, sorted(result.measures)) == (2, ["pulls", "right"])
    assert all(variable.notnull().all() for variable in data.values())
    final = [[3.1, 0.9, 1.95, 3.0], [2.6, 1.2, 0.6, 2.6]]
    np.testing.assert_allclose(data.final_regret.sel(policy="mp-ts"), final, rtol=1e-6)
    assert data.right_mean.sel(policy="mp-ts").values.tolist() == [[0.75, 0.75, 1], [1, 0.5, 1]]
    assert data.pulls.dims == ("policy", "discount", "run", "round", "arm")
    assert (data.pulls.sel(round=20).mean("run") == data.final_pulls).all()
    assert result.plot("right").lines
