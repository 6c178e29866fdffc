import numpy as np
import pytest
import xarray
from scipy import stats

import bandit_jax as bj

GRID = {"K": [5, 3], "c": [0.1, 0.2, 0.3]}


def with_noise(result, seed=0):
    """Every value of the grid is then equally good, with a mean of 0."""
    data = result.data
    data.final_regret[:] = np.random.default_rng(seed).normal(size=data.final_regret.shape)
    return result


def test_the_first_half_chooses_and_the_second_is_reported(make):
    swept = with_noise(make(grid=GRID, runs=9))
    runs, best = swept.data.final_regret.values, swept.best("c")
    assert (best.grid, best.data.runs) == (["K"], 5)
    for p, k in np.ndindex(2, 2):
        chosen = runs[p, k, :, :4].mean(axis=1).argmin()
        row, held_out = best.summary().iloc[2 * p + k], runs[p, k, chosen, 4:]
        assert row.c == GRID["c"][chosen]
        assert (row.regret, row.stderr) == pytest.approx((held_out.mean(), stats.sem(held_out)))


def test_a_lucky_value_is_not_flattered(make):
    swept = with_noise(make(["p"], {"K": list(range(20)), "c": list(range(20))}, runs=4))
    error = (20 * 2) ** -0.5
    assert swept.final().regret.min("c").mean() < -4 * error
    assert abs(swept.best("c").final().regret.mean()) < 4 * error


def test_curves_and_measures_come_from_the_reported_runs_alone(make):
    best = make(grid=GRID, measures=["last"], keep_runs=True).best("c").sel(K=5, policy="mp-ts")
    np.testing.assert_allclose(best.data.regret_mean[0], 4 * np.sqrt(best.data["round"]))
    assert (best.data.last_mean == 2**24 + 4).all()
    assert best.data.regret_quantile[0, 2, -1] == 40
    assert best.plot().lines[0].get_ydata()[-1] == 40

    best = make(grid=GRID, measures=["last"]).best("c").sel(K=5, policy="mp-ts")
    np.testing.assert_array_equal(best.data.regret_mean[0], [np.nan] * 4 + [40])
    assert best.data.last_mean.count() == best.data.pulls.count() == 0
    with pytest.raises(ValueError, match="keep_runs=True"):
        best.plot()


def test_empty_cells_are_never_chosen_and_a_policy_may_ignore_the_name(make, tmp_path):
    grid = {"K": [5, 3], "c": ["a", "b", "c"]}
    best = make(grid=grid, empty=[(0, 0), (1, 0), (1, 1), (1, 2)]).best("c")
    assert best.data.c.values.tolist() == [["b", ""]] * 2
    assert len(best.summary()) == 2
    best.save(tmp_path / "best.nc")
    xarray.testing.assert_identical(bj.load(tmp_path / "best.nc").data, best.data)

    swept = make(grid=GRID)
    swept.data.final_regret[0] = 1.0
    np.testing.assert_array_equal(swept.best("c").data.c, [[np.nan] * 2, [0.1] * 2])


def test_several_names_are_tuned_together(make):
    swept = make(grid=GRID)
    swept.data.final_regret[1, 1, 2] = 0.0
    swept.data.final_bound[1] = 1.0
    best = swept.best("c", "K")
    assert best.summary()[["K", "c"]].values.tolist() == [[5, 0.1], [3, 0.3]]
    assert best.compare("mp-ts", "bc-mp-ts").difference == 40
    assert best.data.final_bound.isnull()  # the two policies met different problems


def test_what_cannot_be_tuned_is_refused(make):
    for name in ("L", "horizon"):
        with pytest.raises(ValueError, match=r"has \['K'\]"):
            make(grid={"K": [1, 2], "horizon": [16]}).best(name)
    with pytest.raises(ValueError, match="two runs"):
        make(grid=GRID, runs=1).best("c")
