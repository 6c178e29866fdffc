"""One panel of each kind of picture."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from xarray import DataArray

from bandit_jax.results.figures.canvas import characters_across
from bandit_jax.results.figures.options import Options
from bandit_jax.results.figures.series import Series
from bandit_jax.results.figures.styles import Style
from bandit_jax.results.wording import Wording

_HEADROOM = 3
_MOST_TICKS = 25
_MOST_MARKERS = 30
_MOST_ANNOTATED = 64


@dataclasses.dataclass
class Pen:
    """How one line looks in every panel. `handle` shows it in the legend, once it is drawn."""

    label: str
    style: Style
    authors_style: Style
    handle: Line2D | None = None

    @property
    def colour(self) -> Any:
        return (self.style | self.authors_style)["color"]

    def draw(self, ax: Axes, x: Any, y: Any, marked: bool, **changes: Any) -> None:
        style: Style = {**self.style, **changes, "label": self.label}
        count = np.isfinite(y).sum()
        if count == 1:
            style["linestyle"] = "none"
        elif not marked:
            style |= {"marker": "none", "markevery": 0.1}
        if count:
            (line,) = ax.plot(x, y, **style | self.authors_style)
            if self.handle is None or count > 1:
                self.handle = Line2D([], [])
                self.handle.update_from(line)
                self.handle.set_color(self.colour)


@dataclasses.dataclass
class Plan:
    """What all the panels of a figure share. `lines` has a pen for each value of the hue."""

    options: Options
    wording: Wording
    quantity: str
    lines: dict[Any, Pen]
    bounds: dict[str, Pen]
    norm: Normalize

    def each_line(self, series: Series) -> Iterator[tuple[Pen, Series]]:
        for value, pen in self.lines.items():
            yield pen, series.at({str(self.options.hue): value})

    def each_bound(self, series: Series) -> Iterator[tuple[Pen, DataArray, Style]]:
        """A bound that differs from line to line is drawn for each, in that line's colour."""
        for label, pen in self.bounds.items():
            heights = [
                (line, part.bound.where(part.bound_label == label))
                for line, part in self.each_line(series)
            ]
            first = heights[0][1]
            if all(height.variable.equals(first.variable) for _, height in heights):
                yield pen, first, {}
            else:
                yield from ((pen, height, {"color": line.colour}) for line, height in heights)


def _name_ticks(axis: Any, plan: Plan, values: DataArray) -> None:
    """Label the places 0, 1, 2 and so on."""
    room = characters_across(axis.axes, "xtick.labelsize")
    places = range(0, len(values), -(-len(values) // min(_MOST_TICKS, room // 2)))
    labels = [plan.wording.value(str(values.name), values.values.tolist()[i]) for i in places]
    crowded = axis.axis_name == "x" and len(labels) * (max(map(len, labels)) + 1) > room
    tilt = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(places, labels, **tilt)
    axis.set_label_text(plan.wording.name(str(values.name)))


def _scale_x(ax: Axes, plan: Plan, values: DataArray) -> None:
    x = values.values
    if x.dtype.kind not in "iuf":
        return _name_ticks(ax.xaxis, plan, values)
    if plan.options.logx:
        ax.set_xscale("log")
        if values.name not in ("round", "horizon") and len(x) <= 8:
            # Over a short span, the usual labels overlap.
            shown = x[x > 0].tolist()
            ax.set_xticks(shown, [plan.wording.value(str(values.name), each) for each in shown])
            ax.set_xticks([], minor=True)
    elif ax.get_xscale() == "linear" and x.dtype.kind != "f":
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set_xlabel(plan.wording.name(str(values.name)))


def lines(ax: Axes, series: Series, plan: Plan) -> None:
    """Means with their bands, against the round or a grid name."""
    options, x = plan.options, series.values[str(plan.options.x)]
    by_round, numeric = options.x == "round", x.dtype.kind in "iuf"
    order = np.argsort(x.values) if numeric else np.arange(len(x))
    places = x.values[order] if numeric else order
    marked = not by_round and len(x) <= _MOST_MARKERS

    def shown(*arrays: DataArray) -> list[np.ndarray]:
        # Rounds that only other cells recorded are bridged. An empty cell is a gap.
        values = [np.broadcast_to(array.values, x.shape)[order] for array in arrays]
        keep = np.isfinite(values[0]) | (not by_round)
        return [each[keep] for each in (places, *values)]

    for pen, part in plan.each_line(series):
        at, mean, low, high = shown(part.values, part.low, part.high)
        pen.draw(ax, at, mean, marked)
        if options.band and (marked or len(at) == 1):
            ax.vlines(at, low, high, color=pen.colour)
        elif options.band:
            ax.fill_between(at, low, high, color=pen.colour, alpha=0.2, linewidth=0)
    top = max(ax.dataLim.y1, _HEADROOM * float(np.fmax(series.values, series.high).max()))
    for pen, bound, changes in plan.each_bound(series):
        at, height = shown(bound)
        pen.draw(ax, at, height, marked, **changes)

    _scale_x(ax, plan, x)
    if options.logy and (series.values > 0).any():
        ax.set_yscale("log")
    elif by_round and options.kind != "ratio" and top > 0 and int(series.bound.count()) > 1:
        # With near ties the bound is far above any finite run, and would flatten the curves.
        ax.dataLim.y1 = min(ax.dataLim.y1, top)
        ax.autoscale_view()
    if ax.get_yscale() == "linear":
        ax.locator_params(axis="y", min_n_ticks=3)
    ax.set_ylabel(plan.quantity)


def heatmap(ax: Axes, series: Series, plan: Plan) -> None:
    """One policy's means over two grid names."""
    x, y = plan.options.x, plan.options.y
    table = series.values.transpose(y, x)
    table = table.sortby([name for name in (x, y) if table[name].dtype.kind in "iuf"])
    image = ax.imshow(table.values, norm=plan.norm, origin="lower", aspect="auto")
    ax.grid(False)
    _name_ticks(ax.xaxis, plan, table[x])
    _name_ticks(ax.yaxis, plan, table[y])
    fits = 4 * table.sizes[x] <= characters_across(ax, "legend.fontsize")
    for (row, column), value in np.ndenumerate(
        table.values if fits and table.size <= _MOST_ANNOTATED else []
    ):
        if np.isfinite(value):
            brightness = np.dot(image.to_rgba(value)[:3], (0.3, 0.59, 0.11))
            colour = "black" if brightness > 0.5 else "white"
            text = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
            ax.text(column, row, text, color=colour, ha="center", va="center", fontsize="small")


def spread(ax: Axes, series: Series, plan: Plan) -> None:
    """The share of runs at or below each value."""
    runs = series.values.sizes["run"]
    for pen, part in plan.each_line(series):
        if len(values := np.sort(part.values.dropna("run").values)):
            share = np.arange(len(values) + 1) / runs
            pen.draw(ax, np.append(values[0], values), share, False, drawstyle="steps-post")
    for pen, bound, changes in plan.each_bound(series):
        if bound.notnull():
            pen.draw(ax, [float(bound)] * 2, [0, 1], False, **changes)
    if plan.options.logx:
        ax.set_xscale("log")
    ax.set(xlabel=plan.quantity, ylabel="share of runs")


def pulls(ax: Axes, series: Series, plan: Plan) -> None:
    """Mean pulls by arm, with the lines' markers side by side."""
    table = series.values.dropna("arm", how="all")
    places = np.arange(table.sizes["arm"])
    for rank, (pen, part) in enumerate(plan.each_line(series._replace(values=table))):
        shift = 0.6 * ((rank + 0.5) / len(plan.lines) - 0.5)
        pen.draw(ax, places + shift, part.values.values, True, linestyle="none")
    _name_ticks(ax.xaxis, plan, table.arm)
    if plan.options.logy is not False and (table > 0).any():
        if (table >= 1).all():
            ax.set_yscale("log")
        else:
            ax.set_yscale("symlog", linthresh=1)  # an arm may never be pulled
            ax.set_ylim(-0.2, 2 * float(table.max()))
    ax.set_ylabel(plan.quantity)
