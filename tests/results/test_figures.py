import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import bandit_jax as bj
from bandit_jax.cli.policies import catalogue
from bandit_jax.experiment.labels import describe
from bandit_jax.protocols.bounds import Bound
from bandit_jax.results.figures.styles import FIXED, built_in_labels, policy_styles

BOUND = "bound (7), conjectured"
GRID = {"K": [5, 3], "kind": ["a", "$x^$"]}
INFINITE = {"names": None, "bound": Bound("root bound", "asymptotic", 2.0, 0.5)}


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def band_at_the_end(ax):
    x, y = ax.collections[0].get_paths()[0].vertices.T
    return y[x == x.max()].min(), y[x == x.max()].max()


def test_curve_has_the_mean_its_band_and_the_named_bound(make):
    result, finals = make(), 10.0 * np.arange(1, 6)
    ax = result.plot()
    assert (ax.get_xscale(), legend(ax)) == ("log", ["mp-ts", "bc-mp-ts", BOUND])
    x, y = lines(ax)["mp-ts"].get_data()
    assert y == pytest.approx(3 * np.sqrt(x))
    assert lines(ax)[BOUND].get_ydata() == pytest.approx(2 * np.log(x))
    assert band_at_the_end(ax) == pytest.approx(stats.ttest_1samp(finals, 0).confidence_interval())
    ax = result.plot(band="quantiles", bound=False, logx=False)
    assert band_at_the_end(ax) == pytest.approx(np.quantile(finals, [0.05, 0.95]))
    assert (ax.get_xscale(), legend(ax)) == ("linear", ["mp-ts", "bc-mp-ts"])


def test_a_far_higher_bound_does_not_flatten_the_curves(make):
    assert 100 < make(bound=Bound("far", "asymptotic", 1e4)).plot().get_ylim()[1] < 400


def test_a_sweep_sorts_its_axis_and_has_a_panel_for_each_other_value(make):
    axes = make(grid=GRID).plot()
    assert [ax.get_title() for ax in axes] == ["kind = a", r"kind = \$x^\$"]
    assert lines(axes[1])["mp-ts"].get_xydata().tolist() == [[3, 330], [5, 130]]
    axes[0].figure.canvas.draw()


def test_heatmaps_share_a_scale_and_leave_empty_cells_blank(make):
    first, second = make(grid=GRID, empty=[(0, 1)]).plot("heatmap", x="K", y="kind")
    np.testing.assert_allclose(
        first.images[0].get_array().filled(np.nan), [[230, 30], [330, np.nan]]
    )
    assert first.images[0].get_clim() == second.images[0].get_clim() == (30, 360)
    first.figure.canvas.draw()


def test_ratio_spread_and_pulls(make):
    result = make(names=("$x^$", "=b", "007"))
    ratio = lines(result.plot("ratio"))["mp-ts"].get_ydata()[-1]
    assert ratio == pytest.approx(30 / (2 * np.log(100)))
    assert lines(result.plot("spread"))["mp-ts"].get_xydata()[3].tolist() == [30, 0.6]
    ax = result.plot("pulls")
    assert lines(ax)["mp-ts"].get_ydata().tolist() == [0, 1, 2]
    assert [text.get_text() for text in ax.get_xticklabels()] == [r"\$x^\$", "=b", "007"]
    ax.figure.canvas.draw()


def test_a_curve_bridges_rounds_that_only_other_cells_recorded(make):
    axes = make(grid={"horizon": [16, 81, 256]}, empty=[(2,)]).plot("curve")
    assert lines(axes[0])["mp-ts"].get_xdata().tolist() == [1, 2, 4, 8, 16]
    assert not axes[2].lines


def test_what_holds_at_the_horizon_alone_is_a_marker(make):
    result = make(["cbt", "idealised-cbt"], {"horizon": [100, 10_000]}, **INFINITE)
    drawn = lines(result.plot("curve", horizon=100))
    for label, value in [("idealised-cbt", 60), ("root bound, asymptotic", 20)]:
        assert drawn[label].get_xydata().tolist() == [[100, value]]
        assert drawn[label].get_marker() != "none"
    ax = result.plot()
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert lines(ax)["root bound, asymptotic"].get_ydata().tolist() == [20, 200]


@pytest.mark.parametrize("kind", ["curve", "spread", "pulls"])
def test_one_run_of_one_round_with_no_bound_is_visible(make, kind):
    ax = make(["_mine $x^$"], runs=1, horizon=1, bound=None).plot(kind)
    ax.figure.canvas.draw()
    (line,) = ax.lines
    assert legend(ax) == [r"_mine \$x^\$"]
    assert line.get_marker() != "none" or len(set(line.get_ydata())) > 1


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("count", [2, 20])
def test_the_legend_is_clear_of_the_data(make, given, count):
    mine = plt.subplots()[1] if given else None
    ax = make([f"policy {i}" for i in range(count)]).plot("spread", ax=mine)
    assert (ax is mine) == given
    ax.figure.canvas.draw()
    box = (ax.get_legend() or ax.figure.legends[0]).get_window_extent()
    assert all(ax.figure.bbox.contains(*corner) for corner in box.corners())
    for line in ax.lines:
        assert not ax.transData.transform_path(line.get_path()).intersects_bbox(box, filled=False)


def test_styles_are_fixed_for_built_in_policies_and_always_distinct(make):
    def styles_of(labels):
        return policy_styles(built_in_labels(make(labels, runs=1).data))

    labels = ["mine", "bc-mp-ts(temperature=0.5)", *list(FIXED)[:25], *map(str, range(20))]
    styles = styles_of(labels)
    assert len({(style["color"], style["linestyle"]) for style in styles.values()}) == len(labels)
    assert all(styles[label] == policy_styles({label: label})[label] for label in labels[2:27])
    few = styles_of(["mine", "mp-ts(a=1)", "mp-ts(a=2)", "bc-mp-ts"])
    assert len({style["color"] for style in few.values()}) == 4
    assert few["mp-ts(a=1)"] == styles["mp-ts"]


def test_every_built_in_policy_keeps_its_style_under_another_label(make):
    for label, kind in catalogue().items():
        data = make(["mine", "Ours"], runs=1).data
        data.policy_settings[1] = json.dumps({"type": kind.__name__})
        assert policy_styles(built_in_labels(data))["Ours"] == policy_styles({label: label})[label]


def test_a_relabelled_policy_is_recognised_from_its_real_settings(make):
    result = make(["TS"])
    result.data.policy_settings[0] = describe(bj.MPTS())
    assert result.plot().lines[0].get_color() == make(["mp-ts"]).plot().lines[0].get_color()


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        ({}, {"kind": "pie"}, "kind is 'pie'"),
        ({}, {"kind": "final"}, "needs a grid name"),
        ({}, {"band": "wide"}, "band is 'wide'"),
        ({}, {"colour": 1}, "'colour' is not one of"),
        ({}, {"hue": "K"}, "hue is 'K'"),
        ({}, {"labels": {"mp_ts": "TS"}}, "none is a grid name"),
        ({}, {"labels": ["TS"]}, "must be a dict"),
        ({}, {"styles": {"mp-ts": "wavy"}}, "the style 'wavy'"),
        ({}, {"round": 10}, "round applies"),
        ({}, {"measure": "right"}, "no measures"),
        ({"measures": ["last"]}, {"kind": "spread", "measure": "last"}, "keep_runs=True"),
        ({"measures": ["last"]}, {"kind": "last", "band": "quantiles"}, "keep_runs=True"),
        ({"measures": ["last"]}, {"kind": "ratio", "measure": "last"}, "cannot show a measure"),
        ({"grid": GRID}, {"x": "K", "hue": "K"}, "must differ"),
        ({"bound": None}, {"kind": "ratio"}, "positive bound"),
        (INFINITE, {"kind": "pulls"}, "arms_tried"),
        ({"grid": GRID}, {"x": "L"}, "x is 'L'"),
        ({"grid": GRID}, {"x": "K", "y": "K"}, "must differ"),
        ({"grid": GRID}, {"kind": "heatmap", "K": 3}, "two grid names"),
        ({"grid": GRID}, {"ax": [None]}, "2 panels"),
        ({"grid": {"K": [1, 2]}, "empty": [(0,)]}, {"K": 1}, "empty"),
        ({"grid": {"K": list(range(61))}}, {"kind": "curve"}, "61 panels"),
    ],
)
def test_errors_name_the_cause(make, problem, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(**problem).plot(**options)


def test_the_legend_keeps_what_the_caller_drew_first(make):
    _, ax = plt.subplots()
    ax.plot([1, 100], [0, 5], label="mine")
    make().plot(ax=ax)
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == ["mp-ts", "bc-mp-ts", "bound (7), conjectured", "mine"]


def test_a_short_logarithmic_axis_labels_its_positive_values(make):
    ax = make(grid={"epsilon": [0, 0.25, 0.5, 1]}).plot(logx=True)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.25", "0.5", "1"]
    assert ax.get_xlim()[0] > 0.1


def test_hue_gives_a_line_for_each_value_and_a_panel_for_each_policy(make):
    first, second = make(grid={"c": [2.0, 0.5]}).plot(hue="c")
    assert (first.get_title(), second.get_title()) == ("mp-ts", "bc-mp-ts")
    ends = {label: line.get_ydata()[-1] for label, line in lines(second).items()}
    assert ends == pytest.approx({"c = 2": 60, "c = 0.5": 160, BOUND: 2 * np.log(100)})
    assert len({line.get_color() for line in second.lines}) == len(second.lines) == 3
    ax = make(grid=GRID).plot(hue="K", policy="mp-ts")
    assert lines(ax)["K = 3"].get_ydata().tolist() == [230, 330]


def test_a_bound_that_differs_by_hue_takes_each_lines_colour(make):
    ax = make(["mp-ts"], {"horizon": [16, 81]}).plot("spread", hue="horizon")
    assert [line.get_color() for line in ax.lines[2:]] == [x.get_color() for x in ax.lines[:2]]
    assert [line.get_xdata()[0] for line in ax.lines[2:]] == pytest.approx(2 * np.log([16, 81]))


def test_a_measure_by_round_has_its_band_and_no_bound(make):
    ax = make(measures=["right", "last"]).plot("right")
    assert (ax.get_ylabel(), legend(ax)) == ("right", ["mp-ts", "bc-mp-ts"])
    assert lines(ax)["bc-mp-ts"].get_ydata().tolist() == [0.4, 0.4, 1, 1, 1]
    ax = make(measures=["last"], keep_runs=True).plot("last", band="quantiles")
    assert np.subtract(band_at_the_end(ax), 2**24) == pytest.approx([1.2, 4.8])


def test_an_array_measure_has_a_line_for_each_entry(make):
    result = make(measures=["pulls"])
    _, ax = result.plot("pulls")
    ends = {label: line.get_ydata()[-1] for label, line in lines(ax).items()}
    assert ends == {"arm = a": 200, "arm = b": 300, "arm = c": 400}
    assert legend(result.plot("pulls", arm="b")) == ["mp-ts", "bc-mp-ts"]
    assert [ax.get_title() for ax in result.plot("pulls", hue="policy")][2] == "arm = c"


def test_a_measure_in_a_sweep_and_over_the_runs(make):
    result = make(grid={"horizon": [16, 81], "K": [3]}, measures=["right"], keep_runs=True)
    assert lines(result.plot("right"))["mp-ts"].get_xydata().tolist() == [[16, 1], [81, 1]]
    ax = result.plot("right", round=1)
    assert lines(ax)["mp-ts"].get_ydata().tolist() == [0.2, 0.2]
    assert ax.get_ylabel() == "right at round 1"
    _, ax = result.plot("right", y="K", round=1)
    assert ax.images[0].get_array().tolist() == [[0.4, 0.4]]
    ax = result.plot("spread", measure="right", round=1, horizon=16)
    assert lines(ax)["mp-ts"].get_xdata().tolist() == [0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("rounds", "scale"), [([1, 3, 10, 32, 100], "log"), ([20, 40, 60, 80, 100], "linear")]
)
def test_the_axis_follows_the_spacing_of_the_rounds(make, rounds, scale):
    assert bj.Result(make().data.assign_coords(round=rounds)).plot().get_xscale() == scale


def test_a_heatmap_can_have_a_logarithmic_scale(make):
    first, _ = make(grid=GRID).plot("heatmap", logy=True)
    first.figure.canvas.draw()
    assert first.images[0].norm(np.sqrt(30 * 360)) == pytest.approx(0.5)
