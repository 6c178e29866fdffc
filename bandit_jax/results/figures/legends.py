"""A legend that stays clear of the data, and never lands between two panels."""

import math
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

_MOST_ROWS = 16
_ROOMY_PANEL = 3.0  # inches
_SHARED = "bandit_jax_legend"


class Key(NamedTuple):
    """A legend's lines with their text, and the notes that make its title."""

    entries: list[tuple[Any, str]]
    notes: list[str]


def _legend(owner: Any, key: Key, columns: int = 1, **place: Any) -> Legend:
    handles, labels = zip(*key.entries, strict=True)
    title_size = mpl.rcParams["legend.title_fontsize"] or mpl.rcParams["legend.fontsize"]
    # Matplotlib may drop a label that starts with an underscore, so the text is set afterwards.
    blanks = [" "] * len(handles)
    legend = owner.legend(
        handles,
        blanks,
        title="; ".join(key.notes),
        title_fontsize=title_size,
        ncols=columns,
        **place,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)
    return legend


def _beside(ax: Any, key: Key) -> None:
    columns = math.ceil(len(key.entries) / _MOST_ROWS)
    legend = _legend(ax, key, columns, loc="upper left", bbox_to_anchor=(1.02, 1), alignment="left")
    figure, box = ax.figure, legend.get_window_extent()
    figure.set_figwidth(figure.get_figwidth() + box.width / figure.dpi)
    figure.set_figheight(max(figure.get_figheight(), box.height / figure.dpi + 0.8))


def _inside(ax: Axes, key: Key) -> bool:
    """Put the legend in the axes, if they have a free place for it."""
    ax.autoscale_view()
    legend = _legend(ax, key, loc=mpl.rcParams["legend.loc"], alignment="left")
    box = legend.get_window_extent()
    lines = (line.get_transform().transform_path(line.get_path()) for line in ax.lines)
    is_covering = any(path.intersects_bbox(box, filled=False) for path in lines)
    is_placed = mpl.rcParams["legend.loc"] != "best"
    if is_placed or (box.width < ax.bbox.width and box.height < ax.bbox.height and not is_covering):
        return True
    legend.remove()
    return False


def _with_earlier(key: Key, earlier: Legend) -> Key:
    """Panels that are drawn one call at a time share one legend."""
    texts = [text.get_text() for text in earlier.get_texts()]
    entries = [*zip(earlier.legend_handles, texts, strict=True), *key.entries]

    def look(entry: tuple[Any, str]) -> str:
        handle, text = entry
        return f"{text} {handle.get_color() if isinstance(handle, Line2D) else ''}"

    notes = dict.fromkeys([*earlier.get_title().get_text().split("; "), *key.notes])
    return Key(list({look(entry): entry for entry in entries}.values()), list(filter(None, notes)))


def _below(figure: Any, key: Key, may_grow: bool) -> None:
    """Under all the panels, in as few rows as the figure's width allows."""
    for earlier in [legend for legend in figure.legends if legend.get_gid() == _SHARED]:
        key = _with_earlier(key, earlier)
        earlier.remove()
    is_foot_taken = bool(figure.get_supxlabel().strip())
    place = {"loc": "upper center" if is_foot_taken else "lower center", "borderaxespad": 0.1}
    count = len(key.entries)
    for columns in sorted({math.ceil(count / rows) for rows in range(1, count + 1)}, reverse=True):
        legend = _legend(figure, key, columns, columnspacing=1.2, **place)
        if columns == 1 or legend.get_window_extent().width <= figure.bbox.width:
            break
        legend.remove()
    legend.set_gid(_SHARED)
    inches = legend.get_window_extent().height / figure.dpi
    # Both layout engines leave room for a figure's label, but only one for a legend.
    (figure.suptitle if is_foot_taken else figure.supxlabel)(" ", fontsize=72 * inches)
    if may_grow:
        figure.set_figheight(figure.get_figheight() + inches)
    engine = figure.figure.get_layout_engine()
    is_on_a_grid = figure is figure.figure and all(ax.get_subplotspec() for ax in figure.axes)
    if is_on_a_grid and not isinstance(engine, ConstrainedLayoutEngine):
        TightLayoutEngine(pad=0.5).execute(figure)


def add_legend(axes: list[Axes], key: Key, may_grow: bool) -> None:
    """A figure that `may_grow` is ours, and its size was not chosen by the author."""
    ax, figure = axes[0], axes[0].figure
    if len(axes) == 1 and may_grow:
        return _beside(ax, key)
    is_roomy = len(figure.axes) == 1 or ax.bbox.width >= _ROOMY_PANEL * figure.dpi
    is_shared = len(axes) > 1 or any(legend.get_gid() == _SHARED for legend in figure.legends)
    if is_shared or not (is_roomy and _inside(ax, key)):
        _below(figure, key, may_grow)
