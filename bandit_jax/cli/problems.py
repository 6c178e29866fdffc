"""Environments from the command line's options."""

import dataclasses
import warnings
from typing import Any

import numpy as np

import bandit_jax as bj
from bandit_jax._support.checks import PROBABILITY, whole_number
from bandit_jax.cli.arguments import numbers
from bandit_jax.multiplay.environments import MAX_ARMS

_COLUMNS = {f"{role}_column": role for role in ("item", "position", "clicks", "impressions")}
_READING = ("separator", "encoding")
_FITTING = (*_COLUMNS, "query", "query_column", "min_impressions", "drop_bad_rows")
_DISCOUNTING = ("discount", "arm_discount", "scanning")
# The first option here that is given picks the model, which takes the options beside it.
_MODELS = {
    "prior": ("losses",),
    "clicks": ("plays", *_READING, *_FITTING),
    "examination": ("arms", "plays"),
    "stop": ("arms", "plays"),
    "means": ("arms", "plays", *_DISCOUNTING),
    "means_between": ("arms", "plays", *_DISCOUNTING),
}
_OPTIONS = [*_MODELS, *(name for names in _MODELS.values() for name in names)]
GRID_OPTIONS = {"K": "arms", "L": "plays", "discount": "discount", "stop": "stop"}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _given(options: dict[str, Any], names: Any) -> dict[str, Any]:
    return {name: options[name] for name in names if options[name] is not None}


def _distribution(option: str, text: str, kinds: dict[str, Any]) -> Any:
    """`kinds` is keyed by how each is typed, such as "beta:A,B"."""
    name, _, rest = text.lower().partition(":")
    values = numbers(rest) if rest else []
    for form, kind in kinds.items():
        wanted = form.count(":") + form.count(",")
        if form.partition(":")[0] == name and len(values) == wanted:
            return kind(*values)
    raise ValueError(f"{option} is {text!r}, but must be one of {', '.join(kinds)}")


def _infinite_arms(options: dict[str, Any]) -> Any:
    priors = {
        "uniform": bj.priors.Uniform,
        "sine": bj.priors.Sine,
        "one-minus-cos": bj.priors.OneMinusCos,
        "beta:A,B": bj.priors.Beta,
    }
    losses = {
        "bernoulli": bj.losses.Bernoulli,
        "poisson": bj.losses.Poisson,
        "binomial:N": bj.losses.Binomial,
        "exponential": bj.losses.Exponential,
        "gamma:SHAPE": bj.losses.Gamma,
    }
    return bj.InfiniteArms(
        _distribution("--prior", options["prior"], priors),
        _distribution("--losses", options["losses"] or "bernoulli", losses),
    )


def _fit(options: dict[str, Any]) -> Any:
    reading = {name: text.replace(r"\t", "\t") for name, text in _given(options, _READING).items()}
    fitting = {_COLUMNS.get(name, name): value for name, value in _given(options, _FITTING).items()}
    table = bj.read_clicks(options["clicks"], **reading)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the report repeats it
        fit = bj.fit_position_based(table, **fitting)
    print(fit, end="\n\n")
    return fit


def _means(options: dict[str, Any]) -> Any:
    means, arms, ends = options["means"], options["arms"], options["means_between"]
    if means is not None:
        return means if arms is None else means[: whole_number("K", arms, 1, len(means))]
    if len(ends) != 2 or arms is None:
        raise ValueError("--means-between takes two rates, and needs --arms or the grid name K")
    return np.linspace(ends[0], ends[1], whole_number("K", arms, 1, MAX_ARMS))


def _best_positions(means: Any, examination: Any, plays: Any, names: Any = None) -> Any:
    """The `plays` most examined positions, in the order of the page."""
    if plays is not None:
        PROBABILITY.check("examination", examination)
        count = whole_number("plays", plays, 1, len(examination))
        best = np.argsort(-np.asarray(examination), stable=True)[:count]
        examination = np.asarray(examination)[np.sort(best)]
    return bj.PositionBased(means, examination, names=names)


@dataclasses.dataclass
class Problem:
    """Checks that the options, and the names in `grid`, describe one model."""

    options: dict[str, Any]
    grid: dict[str, Any]

    def __post_init__(self) -> None:
        given = {name: _flag(name) for name in _given(self.options, _OPTIONS)}
        for name, option in GRID_OPTIONS.items():
            if name in self.grid:
                if option in given:
                    raise ValueError(f"give {given[option]} or the grid name {name}, not both")
                given[option] = f"the grid name {name}"
        self.model = next(name for name in _MODELS if name in given)
        for name in given:
            if name not in (self.model, "means", "means_between", *_MODELS[self.model]):
                raise ValueError(f"{given[name]} does not go with {given[self.model]}")
        self.fit = _fit(self.options) if self.model == "clicks" else None

    def at(self, **point: Any) -> Any:
        """The environment at a point of the grid. One with too few arms for L is None."""
        swept = {GRID_OPTIONS[name]: point[name] for name in GRID_OPTIONS if name in point}
        options = self.options | swept
        plays = options["plays"]
        if self.model == "prior":
            return _infinite_arms(options)
        if self.fit:
            return _best_positions(self.fit.means, self.fit.examination, plays, self.fit.names)
        means = _means(options)
        if "arms" in swept and plays is not None and plays > len(means):
            return None
        if self.model == "examination":
            return _best_positions(means, options["examination"], plays)
        if self.model == "stop":
            return bj.CascadeClick(means, 1 if plays is None else plays, options["stop"])
        return bj.MultiPlay(means, **_given(options, ("plays", *_DISCOUNTING)))
