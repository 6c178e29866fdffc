import json

import numpy as np
import pytest
from scipy import stats

from bandit_jax.results.assembly import Assembly, Entry, Layout, check_measure_names
from bandit_jax.results.statistics import summarise

ROUNDS = np.array([1, 5])


def layout(measures, grid=None, horizon=5):
    entries = [Entry("p", (i,), "{}", True, horizon, ROUNDS, "{}", None) for i in range(2)]
    return Layout(grid or {"L": [2, 3]}, entries, None, {"runs": 4}, measures)


def test_measures_of_each_type_are_summarised_and_kept_exactly(make):
    data = make(measures=["right", "last", "pulls"], keep_runs=True).data.sel(policy="bc-mp-ts")
    assert data.right_mean.values.tolist() == [0.4, 0.4, 1, 1, 1]
    assert data.right_stderr[0] == pytest.approx(stats.sem([1, 1, 0, 0, 0]))
    assert data["last"].sel(round=100).values.tolist() == [2**24 + 2 + r for r in range(5)]
    assert data.pulls.dims == ("run", "round", "arm")
    assert data.pulls.sel(run=3, round=10, arm="c") == 50
    assert data.pulls_mean.sel(round=100).values.tolist() == [200, 300, 400]
    assert data.final_pulls.values.tolist() == [0, 1, 2]


def test_a_total_keeps_its_name_unless_a_kept_measure_takes_it(make):
    data = make(measures=["pulls"]).data
    assert (data.pulls.dims, data.pulls_mean.dims) == (
        ("policy", "arm"),
        ("policy", "round", "arm"),
    )


def test_cells_of_different_sizes_are_padded_and_new_totals_are_welcome():
    saved = json.loads(json.dumps(layout({"x": ("position", "x_axis1")}, horizon=9).to_json()))
    assembly, rng = Assembly(Layout.from_json(saved)), np.random.default_rng(0)
    values = [rng.random((3, *shape, 4), np.float32) for shape in [(2, 5), (3, 1)]]
    for index, x in enumerate(values):
        totals = {"resets": np.array(8.0), "visits": np.full(index + 1, 4.0)}
        assembly.add(index, summarise(np.ones((3, 4)), totals, True, {"x": x}))
    data = assembly.dataset().sel(policy="p")
    assert dict(data.x.sizes) == {"L": 2, "run": 4, "round": 2, "position": 3, "x_axis1": 5}
    np.testing.assert_array_equal(data.x[0, 1, :, :2], values[0][:2, ..., 1])
    np.testing.assert_array_equal(data.x[1, 1, :, :, :1], values[1][:2, ..., 1])
    assert data.x.count() == sum(x[:2].size for x in values)
    assert data.resets.values.tolist() == [2, 2]
    np.testing.assert_array_equal(data.visits, [[1, np.nan], [1, 1]])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["regret"], "the result itself"),
        (["arm"], "the result itself"),
        (["spread"], "a kind of plot"),
        (["gap"], "the grid"),
        (["prior"], "'prior_mean', which the grid"),
        (["x", "x_mean"], "the measure 'x' uses"),
        (["a/b"], "identifier"),
        ([3], "identifier"),
    ],
)
def test_clashing_names_are_refused(names, message):
    with pytest.raises(ValueError, match=message):
        check_measure_names(["pulls", "reward", *names], ["gap", "prior_mean"])


def test_a_values_dimension_cannot_be_a_grid_name():
    with pytest.raises(ValueError, match="dimension called 'position'"):
        layout({"slate": ("position",)}, {"position": [1, 2]})
