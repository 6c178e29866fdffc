import numpy as np
import pytest
import xarray

import bandit_jax as bj

GRID = {"horizon": [81, 16], "kind": ["a", "long"], "c": [0.5, 1, 2]}


@pytest.mark.parametrize(
    "parts",
    [
        [{"policy": "mp-ts"}, {"policy": "bc-mp-ts"}],
        [{"c": [0.5, 1]}, {"c": [1, 2]}],
        [{"c": 0.5}, {"c": [1, 2]}],
        [{"horizon": 81}, {"horizon": 16}],
        [{"kind": "a"}, {"kind": "long", "policy": "mp-ts"}, {"policy": "bc-mp-ts"}],
    ],
)
def test_the_parts_of_a_result_merge_into_it(make, tmp_path, parts):
    whole = make(grid=GRID, empty=[(0, 0, 1)], measures=["last", "pulls"], keep_runs=True)
    bj.merge(whole.sel(**part) for part in parts).save(tmp_path / "merged.nc")
    merged = bj.load(tmp_path / "merged.nc").data
    xarray.testing.assert_identical(
        merged.transpose(*whole.data.dims), whole.data.transpose(*whole.data.dims)
    )


def test_what_no_result_holds_is_missing(make):
    first = make(["a"], {"horizon": [16]}, measures=["right"])
    merged = bj.merge([first, make(["b"], horizon=81, names=("x", "y"))])
    assert merged.summary().regret.to_dict() == {("a", 16): 12, ("b", 81): 27}
    assert merged.data["round"].values.tolist() == [1, 2, 3, 4, 8, 9, 16, 27, 81]
    assert merged.data.right_mean.count() == 5
    np.testing.assert_array_equal(merged.data.pulls.sel(policy="b", horizon=81), [0, 1, np.nan])


def test_a_cell_of_a_sweep_merges_with_a_simulation(make):
    merged = bj.merge([make(["a"], {"K": [3, 5]}).sel(K=3), make(["b"])])
    assert merged.summary().regret.to_dict() == {"a": 30, "b": 30}
    assert merged.compare("a", "b").difference == 0


def test_tuned_results_keep_their_choices(make):
    tuned = [make(["a"], {"c": [1, 2]}).best("c"), make(["b"], {"d": ["x", "y"]}).best("d")]
    table = bj.merge(tuned).summary()
    assert (table.c["a"], table.d["b"], table.d["a"]) == (1, "x", "")


def test_every_device_and_version_is_recorded(make):
    def on(device):
        return bj.Result(make([device]).data.assign_attrs(device=device))

    assert bj.merge([bj.merge([on("cpu"), on("gpu")]), on("cpu")]).data.device == "cpu | gpu"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign_attrs(seed="1"), r"seeds: results\[0\] has 0, and results\[1\] has 1"),
        (lambda d: d.assign_attrs(horizon=7), "different horizons"),
        (lambda d: d.assign_attrs(x64=1), "jax_enable_x64"),
        (lambda d: d.isel(run=slice(3)), "different runs"),
        (lambda d: d.rename(K="L"), "different grid names"),
        (lambda d: d.assign_coords(K=["3", "5"]), "kinds of K"),
        (lambda d: d.assign(environment=d.environment + " "), "different environments at K=3"),
        (lambda d: d.assign(final_bound=d.final_bound + 1), "different bounds"),
        (lambda d: d.assign(policy_settings=d.policy_settings + " "), "under one label"),
        (lambda d: d.assign(final_regret=d.final_regret + 1), "final_regret at policy=mp-ts, K=3"),
    ],
)
def test_what_cannot_be_joined_is_refused(make, change, message):
    result = make(grid={"K": [3, 5]})
    with pytest.raises(ValueError, match=message):
        bj.merge([result, bj.Result(change(result.data))])


def test_only_a_list_of_results_is_taken(make):
    for wrong in ([], make(), ["result.nc"]):
        with pytest.raises(TypeError, match="list of one Result or more"):
            bj.merge(wrong)


def test_runs_that_only_some_results_kept_are_dropped(make):
    merged = bj.merge([make(["a"], measures=["right"], keep_runs=True), make(["b"])])
    assert merged.data.right.sel(policy="a").notnull().all()
    with pytest.raises(ValueError, match="keep_runs=True"):
        merged.compare("a", "b", round=10)
