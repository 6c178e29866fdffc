import numpy as np
import pandas as pd
import pytest
from scipy import stats

GRID = {"K": [5, 3], "kind": ["007", "$b$"]}


def test_summary_gives_students_interval_and_the_ratio(make):
    row = make().summary(level=0.9).loc["mp-ts"]
    finals = 10.0 * np.arange(1, 6)
    assert (row.low, row.high) == pytest.approx(
        stats.ttest_1samp(finals, 0).confidence_interval(0.9)
    )
    assert row.ratio_to_bound == pytest.approx(30 / (2 * np.log(100)))
    assert row.bound_name == "bound (7), conjectured"


def test_one_run_and_no_bound_leave_gaps(make):
    row = make(runs=1, bound=None).summary().loc["mp-ts"]
    assert row.regret == 10
    assert row[["stderr", "low", "ratio_to_bound"]].isna().all()


def test_compare_pairs_the_runs(make):
    result = make()
    test = stats.ttest_rel(*result.data.final_regret.values)
    found = result.compare("mp-ts", "bc-mp-ts")
    assert found.difference == -30
    assert (found.low, found.high) == pytest.approx(test.confidence_interval())
    swept = make(grid=GRID, empty=[(0, 0)]).compare("mp-ts", "bc-mp-ts").difference
    np.testing.assert_allclose(swept, [[np.nan, -30], [-30, -30]])
    with pytest.raises(ValueError, match="'ucb', but must be one of"):
        result.compare("mp-ts", "ucb")


def test_sel_keeps_a_usable_result(make):
    result = make(grid=GRID)
    assert result.sel(K=3, kind="007", policy="mp-ts").summary().regret.tolist() == [230]
    assert result.sel(K=(3,)).grid == ["K", "kind"]
    with pytest.raises(ValueError, match=r"K is 4, but must be one of \[5, 3\]"):
        result.sel(K=4)
    with pytest.raises(ValueError, match="'L' is not one of"):
        result.sel(L=4)


def test_tables_hold_only_what_was_recorded(make):
    result = make(["mp-ts"], {"horizon": [16, 81, 256]}, empty=[(2,)])
    table = result.to_dataframe()
    assert table[table.horizon == 16]["round"].tolist() == [1, 2, 4, 8, 16]
    assert table.q50.tolist() == pytest.approx(table.regret_mean.tolist())
    lengths = {
        name: len(result.to_dataframe(name)) for name in ("regret", "final", "runs", "pulls")
    }
    assert lengths == {"regret": 10, "final": 2, "runs": 10, "pulls": 6}
    assert "q50" not in result.data
    with pytest.raises(ValueError, match="table is 'pulls'"):
        make(names=None).to_dataframe("pulls")


def test_csv_holds_no_formula(make, tmp_path):
    result = make(["@me"], {"shift": [-1.5]}, names=("=1+1", "$a$", "-x"))
    result.to_csv(tmp_path / "new" / "pulls.csv", "pulls")
    table = pd.read_csv(tmp_path / "new" / "pulls.csv")
    assert table.arm.tolist() == ["'=1+1", "$a$", "'-x"]
    assert (table.policy[0], table["shift"][0]) == ("'@me", -1.5)


def test_html_escapes_labels(make):
    text = make(["<b>x</b>"])._repr_html_()
    assert "&lt;b&gt;x" in text
    assert "100 rounds, 5 runs" in text


def test_summary_at_a_recorded_round(make):
    result = make()
    row, values = result.summary(round=10).loc["mp-ts"], np.sqrt(10) * np.arange(1, 6)
    assert (row.low, row.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert row.ratio_to_bound == pytest.approx(values.mean() / (2 * np.log(10)))
    with pytest.raises(ValueError, match=r"round 11 was not recorded: the nearest are \[3, 10\]"):
        result.summary(round=11)
    short_and_long = make(["mp-ts"], {"horizon": [16, 256]}).summary(round=64)
    assert short_and_long.regret.to_dict() == {("mp-ts", 256): 8 * 13}


def test_compare_at_a_round_pairs_the_kept_runs(make):
    result = make(measures=["right"], keep_runs=True)
    for measure, round in [(None, 32), ("right", 3)]:
        test = stats.ttest_rel(*result.data[measure or "regret"].sel(round=round).values)
        found = result.compare("mp-ts", "bc-mp-ts", round=round, measure=measure)
        assert (found.low, found.high) == pytest.approx(test.confidence_interval())
    assert make().compare("mp-ts", "bc-mp-ts", round=100).difference == -30
    with pytest.raises(ValueError, match="keep_runs=True"):
        make().compare("mp-ts", "bc-mp-ts", round=32)


def test_compare_between_cells(make):
    result = make(grid=GRID)
    one, other = {"policy": "mp-ts", "K": 3, "kind": "007"}, {"K": 5, "kind": "$b$"}
    found = result.compare(one, other | {"policy": "bc-mp-ts"})
    assert found[:2] == pytest.approx((230 - 160, stats.sem(10 * np.arange(5))))
    found = result.compare({"K": 3}, {"K": 5})
    assert found.difference.dims == ("policy", "kind")
    assert found.to_dataframe().difference.tolist() == [200] * 4
    assert "DataArray" not in repr(found)
    with pytest.raises(ValueError, match="needs one value"):
        result.compare({"K": [3]}, {"K": [5]})


def test_measures_reach_the_tables(make):
    result = make(grid={"horizon": [16, 81]}, measures=["last", "pulls"], keep_runs=True)
    assert result.measures == ["last", "pulls"]
    table = result.to_dataframe("pulls")
    assert list(table) == ["policy", "horizon", "round", "arm", "pulls_mean", "pulls_stderr"]
    assert len(table) == 2 * 2 * 5 * 3
    assert (table.pulls_mean == table["round"] * table.arm.map({"a": 2, "b": 3, "c": 4})).all()
    assert result.summary(measure="pulls").pulls["mp-ts", 16, "b"] == 48
    runs = result.to_dataframe("runs").query("policy == 'mp-ts'")
    assert (runs["last"] == 2**24 + 1 + runs.run).all()
