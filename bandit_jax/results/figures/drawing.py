"""From a call of `Result.plot` to a figure: its lines, its panels and their words."""

import itertools
import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from xarray import Dataset

from bandit_jax.results.figures import canvas, kinds, styles
from bandit_jax.results.figures.kinds import Pen, Plan
from bandit_jax.results.figures.legends import Key, add_legend
from bandit_jax.results.figures.options import Options, read_options
from bandit_jax.results.figures.series import Series, series_of
from bandit_jax.results.selection import fixed_names, grid_names
from bandit_jax.results.wording import Wording, look_up

_MOST_NAMED_VALUES = 20
_PAINTERS = {"spread": kinds.spread, "pulls": kinds.pulls}


def _choose_scales(data: Dataset, series: Series, options: Options) -> None:
    if options.logx is None and options.x == "round":
        rounds = series.values.dropna("round", how="all")["round"].values.astype(float)
        middle, ends = np.median(rounds), rounds[[0, -1]]
        options.logx = abs(middle - np.sqrt(ends.prod())) < abs(middle - ends.mean())
    elif options.logx is None:
        options.logx = options.x == "horizon"
    if options.sharey is None:
        options.sharey = options.kind == "ratio" and not options.y
    if options.logy is None and options.kind == "final" and not options.measure:
        options.logy = options.x == "horizon" and "arms_tried" in data  # regret is a power of it


def _quantity(data: Dataset, options: Options, wording: Wording) -> str:
    if options.kind == "pulls":
        return "mean pulls"
    name = options.measure or "regret"
    text = wording.name(name) + " / bound" * (options.kind == "ratio")
    if options.x == "round" or name in wording.labels:
        return text
    if options.round is None and not options.measure:
        return f"final {text}"
    if options.round is None and "horizon" in data.coords:
        return f"{text} at the last recorded round"
    return f"{text} at round {options.round or data['round'].values[-1]:,.0f}"


def _line_pens(whole: Dataset, data: Dataset, options: Options, wording: Wording) -> dict[Any, Pen]:
    """Styles come from the `whole` result, so that a line looks the same in any part of it."""
    if (hue := options.hue) is None:
        return {}
    if hue == "policy":
        looks = styles.policy_styles(styles.built_in_labels(whole))
    else:
        is_ordered = hue in grid_names(whole) or whole.sizes[hue] > _MOST_NAMED_VALUES
        is_ordered &= whole[hue].dtype.kind in "iuf"
        looks = styles.value_styles(whole[hue].values.tolist(), is_ordered)
    return {
        value: Pen(
            wording.setting(hue, value),
            looks[value],
            styles.read_style(look_up(options.styles, hue, value, {})),
        )
        for value in data[hue].values.tolist()
    }


def _bound_pens(series: Series, options: Options, wording: Wording) -> dict[str, Pen]:
    pens = {}
    labels = sorted(set(series.bound_label.values.flat) - {""})
    for label, look in styles.bound_styles(labels).items():
        name = label.rpartition(", ")[0]
        text = options.labels.get(name, wording.name("bound", label))
        own = options.styles.get(name, options.styles.get("bound", {}))
        pens[label] = Pen(text, look, styles.read_style(own))
    return pens


def _key(data: Dataset, plan: Plan, earlier: list[tuple[Any, str]], notes: list[str]) -> Key:
    options, pens = plan.options, list(plan.lines.values())
    if len(pens) > _MOST_NAMED_VALUES and data[str(options.hue)].dtype.kind in "iuf":
        # Their colours are in order, so a few stand for all.
        pens = [pens[int(i)] for i in np.linspace(0, len(pens) - 1, _MOST_NAMED_VALUES // 2)]
    entries = [(pen.handle, pen.label) for pen in (*pens, *plan.bounds.values()) if pen.handle]
    entries += [entry for entry in earlier if entry[1] not in {text for _, text in entries}]
    if not options.band or data.sizes["run"] == 1 or options.kind in _PAINTERS:
        return Key(entries, notes)
    band = f"{100 * options.level:g}% interval" if options.band == "mean" else "5% to 95% of runs"
    return Key(entries, [*notes, plan.wording.escape(f"mean, {band}")])


def _paint(ax: Axes, panel: Series, plan: Plan) -> None:
    if panel.values.isnull().all():
        ax.text(0.5, 0.5, "empty", ha="center", color="grey", transform=ax.transAxes)
        ax.set_axis_off()
    elif plan.options.y:
        kinds.heatmap(ax, panel, plan)
    else:
        _PAINTERS.get(plan.options.kind, kinds.lines)(ax, panel, plan)


def _drop_repeated_labels(axes: list[Axes]) -> None:
    """The first panel of a row names the vertical axis for the rest."""
    for left, ax in itertools.pairwise([ax for ax in axes if ax.axison]):
        if np.isclose(left.get_position().y0, ax.get_position().y0):
            ax.set_ylabel("")


def draw(whole: Dataset, kind: str | None, ax: Any, given: dict[str, Any]) -> Any:
    """`Result.plot`: the axes, or an array of them if there are several panels."""
    data, options = read_options(whole, kind, given)
    series, wording = series_of(data, options), Wording(options.labels, canvas.escape)
    _choose_scales(data, series, options)
    norm = LogNorm() if options.y and options.logy and (series.values > 0).any() else Normalize()
    norm.autoscale(np.ma.masked_invalid(series.values.values.ravel()))
    pens = _line_pens(whole, data, options, wording), _bound_pens(series, options, wording)
    plan = Plan(options, wording, _quantity(data, options, wording), *pens, norm)

    within = {options.x, options.y, options.hue, "run", "arm" * (options.kind == "pulls")}
    facets = [str(name) for name in series.values.dims if name not in within]
    facets.sort(key=lambda name: name == "policy")
    sizes = {name: data.sizes[name] for name in facets}
    fixed = [wording.setting(name, data[name].item()) for name in fixed_names(data)]
    # What several panels have in common is said once, in the legend.
    is_said_once = fixed and options.legend and not options.y and math.prod(sizes.values()) > 1
    in_titles, in_legend = ([], [", ".join(fixed)]) if is_said_once else (fixed, [])
    with canvas.house_style():
        axes = canvas.make_axes(ax, sizes, bool(options.sharey), options.figsize)
        earlier = list(zip(*axes[0].get_legend_handles_labels(), strict=True))
        points = itertools.product(*(data[name].values.tolist() for name in facets))
        for each, values in zip(axes, points, strict=True):
            point = dict(zip(facets, values, strict=True))
            canvas.set_title(each, [*itertools.starmap(wording.setting, point.items()), *in_titles])
            _paint(each, series.at(point), plan)
            canvas.avoid_type_3_fonts(each)
        _drop_repeated_labels(axes)
        if options.y:
            image = next(image for each in axes for image in each.images)
            axes[0].figure.colorbar(image, ax=axes, label=plan.quantity)
        elif options.legend:
            may_grow = ax is None and canvas.chosen_size(options.figsize) is None
            add_legend(axes, _key(data, plan, earlier, in_legend), may_grow)
    return axes[0] if len(axes) == 1 else np.array(axes)
