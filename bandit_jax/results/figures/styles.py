"""A colour, a dash pattern and a marker for each line."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.cbook import normalize_kwargs
from matplotlib.colors import is_color_like, to_hex
from matplotlib.lines import Line2D
from xarray import Dataset

Style = dict[str, Any]

# Okabe and Ito's colours that show on white, then four from Tol's muted scheme.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
_COLOURS += ["#332288", "#882255", "#999933", "#888888"]
_DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "osD^vP<>"

# A label's place fixes its style. Each run of labels starts at the place given, and those that
# start at the same place never meet in one result.
_RUNS_OF_LABELS = {
    "bc-mp-ts mp-ts kl-ucb cucb exp3.m imp-ts pbm-ts pbm-ucb pbm-pie uniform "
    "softelim softmax toprank greedy cascade-ucb1 cascade-kl-ucb dcm-kl-ucb cascade-ts "
    "epsilon-greedy oracle": 0,
    "imp-kl-ucb gaussian-ts discounted-ucb discounted-ts sliding-window-ucb": 24,
    "cbt empirical-cbt two-target f-failure s-run s-run-recalling m-learning ucb-f ucb-air "
    "subsampled-greedy idealised-cbt idealised-empirical-cbt": 0,
}
FIXED = {
    label: place
    for labels, start in _RUNS_OF_LABELS.items()
    for place, label in enumerate(labels.split(), start)
}
_BY_CLASS = {re.sub(r"\W", "", label): label for label in FIXED}
_BY_CLASS["recallingsrun"] = "s-run-recalling"


def is_default(setting: Any) -> bool:
    """Whether the author has left one of Matplotlib's `rcParams` alone."""
    return bool(mpl.rcParams[setting] == mpl.rcParamsDefault[setting])


def _style(place: int) -> Style:
    cycle = [{"color": colour} for colour in _COLOURS]
    if not is_default("axes.prop_cycle"):
        cycle = list(mpl.rcParams["axes.prop_cycle"])
    turn, step = divmod(place, len(cycle))
    look = {"linestyle": _DASHES[turn % len(_DASHES)], "marker": _MARKERS[turn % len(_MARKERS)]}
    return {"color": mpl.rcParams["text.color"], **look, **cycle[step]}


def built_in_labels(data: Dataset) -> dict[str, str | None]:
    """For each policy, the built-in one that it is, whatever it has been called."""
    found = {}
    for label, row in zip(data.policy.values.tolist(), data.policy_settings.values, strict=True):
        settings = json.loads(next(filter(None, np.ravel(row)), "{}"))
        kind = settings.get("type") if isinstance(settings, dict) else None
        stem = label.partition("(")[0]
        found[label] = _BY_CLASS.get(str(kind).lower(), stem if stem in FIXED else None)
    return found


def policy_styles(built_in: Mapping[str, str | None]) -> dict[str, Style]:
    """The first of each built-in policy gets its style, and the rest the least used colours."""
    if not is_default("axes.prop_cycle"):
        return {label: _style(place) for place, label in enumerate(built_in)}
    places: dict[str, int] = {}
    for label in sorted(built_in, key=lambda label: label != built_in[label]):
        if (own := built_in[label]) and FIXED[own] not in places.values():
            places[label] = FIXED[own]
    count = len(_COLOURS)
    for label in built_in:
        if label not in places:
            uses = Counter(place % count for place in places.values())
            colour = min(range(count), key=uses.__getitem__)
            free = (p for p in itertools.count(colour, count) if p not in places.values())
            places[label] = next(free)
    return {label: _style(places[label]) for label in built_in}


def value_styles(values: list[Any], ordered: bool) -> dict[Any, Style]:
    """Values that are `ordered` go from dark to light along the colour map."""
    if not (ordered and is_default("axes.prop_cycle")):
        return {value: _style(place) for place, value in enumerate(values)}
    colours = mpl.colormaps[mpl.rcParams["image.cmap"]](np.linspace(0, 0.85, len(values)))
    return {
        value: _style(0) | {"color": to_hex(colour)}
        for value, colour in zip(sorted(values), colours, strict=True)
    }


def bound_styles(names: Iterable[str]) -> dict[str, Style]:
    """In the colour of the text, which no policy has."""
    looks = zip(names, itertools.cycle([("--", "x"), (":", "+"), ("-.", "1"), ("-", "2")]))
    colour = mpl.rcParams["text.color"]
    return {name: {"color": colour, "linestyle": dash, "marker": m} for name, (dash, m) in looks}


def read_style(given: Any) -> Style:
    """An author's style: a line's properties, a colour, or a format such as "k--"."""
    if isinstance(given, Mapping):
        return normalize_kwargs(dict(given), Line2D)
    if is_color_like(given):
        return {"color": given}
    parts = r"(?:(?P<linestyle>--|-\.|-|:|solid|dashed|dashdot|dotted)|(?P<color>[bgrcmykw]|C\d)"
    found = isinstance(given, str) and re.fullmatch(
        parts + r"|(?P<marker>[.ov^<>sp*h+xDd]))+", given
    )
    if not found:
        raise ValueError(
            f"the style {given!r} must be a colour, a format such as 'k--', "
            "or a dict of a line's properties"
        )
    return {name: part for name, part in found.groupdict().items() if part}
