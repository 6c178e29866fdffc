import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

from bandit_jax.cli.policies import catalogue
from bandit_jax.protocols.bounds import Bound
from bandit_jax.results.figures.styles import FIXED, policy_styles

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
    assert [ax.get_title() for ax in axes] == ["kind = a", "kind = $x^$"]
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
    assert [text.get_text() for text in ax.get_xticklabels()] == ["$x^$", "=b", "007"]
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
    assert legend(ax) == ["_mine $x^$"]
    assert line.get_marker() != "none" or len(set(line.get_ydata())) > 1


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("count", [2, 20])
def test_the_legend_is_clear_of_the_data(make, given, count):
    mine = plt.subplots()[1] if given else None
    ax = make([f"policy {i}" for i in range(count)]).plot("spread", ax=mine)
    assert (ax is mine) == given
    ax.figure.canvas.draw()
    box = ax.get_legend().get_window_extent()
    assert not box.overlaps(ax.dataLim.transformed(ax.transData))


def test_styles_are_fixed_for_built_in_policies_and_always_distinct():
    assert set(catalogue()) <= set(FIXED)
    labels = ["mine", "bc-mp-ts(temperature=0.5)", *list(FIXED)[:20], *map(str, range(25))]
    styles = policy_styles(labels)
    assert len({(style["color"], style["linestyle"]) for style in styles.values()}) == len(labels)
    assert all(styles[label] == policy_styles([label])[label] for label in labels[2:22])
    few = policy_styles(["mine", "mp-ts(a=1)", "mp-ts(a=2)", "bc-mp-ts"])
    assert len({style["color"] for style in few.values()}) == 4
    assert few["mp-ts(a=1)"] == styles["mp-ts"]


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        ({}, {"kind": "pie"}, "kind is 'pie'"),
        ({}, {"kind": "final"}, "needs a grid name"),
        ({}, {"band": "wide"}, "band is 'wide'"),
        ({}, {"colour": 1}, "'colour' is not one of"),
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
