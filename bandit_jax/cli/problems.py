"""Environments from the command line's options."""

from typing import Any

import numpy as np

import bandit_jax as bj
from bandit_jax._support.checks import PROBABILITY, whole_number
from bandit_jax.cli.values import numbers
from bandit_jax.clicklogs.tables import listing
from bandit_jax.multiplay.environments import MAX_ARMS

_SOURCES = ("means", "means_between", "clicks", "prior", "pool")
_READING = ("separator", "encoding")
_FITTING = (
    *(f"{role}_column" for role in ("item", "position", "clicks", "impressions", "query")),
    *("query", "min_impressions", "drop_bad_rows"),
)
_POOLING = ("arm_column", "loss_column", "ignore_column", "wide", "decimal")
_DISCOUNTING = ("discount", "arm_discount", "scanning")
# The first option here that is given picks the model, which takes the options beside it.
_MODELS = {
    "prior": ("losses",),
    "pool": (*_READING, *_POOLING),
    "clicks": ("plays", "no_shrink", *_READING, *_FITTING),
    "examination": ("arms", "plays"),
    "stop": ("arms", "plays"),
    "means": ("arms", "plays", *_DISCOUNTING),
    "means_between": ("arms", "plays", *_DISCOUNTING),
}
_OPTIONS = [*_MODELS, *(name for names in _MODELS.values() for name in names)]
GRID_OPTIONS = {
    "K": "arms",
    "L": "plays",
    **{x: x for x in ("discount", "stop", "prior", "losses")},
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _given(options: dict[str, Any], names: Any) -> dict[str, Any]:
    return {name: options[name] for name in names if options[name] is not None}


def _distribution(option: str, text: str, kinds: dict[str, Any]) -> Any:
    """`kinds` is keyed by how each is typed, such as "beta:A,B"."""
    name, _, rest = str(text).lower().partition(":")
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


def _keywords(options: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """The options for reading a file, as Python's readers name them."""
    return {
        name if name == "query_column" else name.removesuffix("_column"): (
            "\t" if value == r"\t" else value
        )
        for name, value in _given(options, names).items()
    }


def _fit(options: dict[str, Any]) -> Any:
    table = bj.read_clicks(options["clicks"], **_keywords(options, _READING))
    fit = bj.fit_position_based(
        table, shrink=not options["no_shrink"], **_keywords(options, _FITTING)
    )
    print(fit, end="\n\n")
    return fit


def _pool(options: dict[str, Any]) -> Any:
    losses = bj.read_pool(options["pool"], **_keywords(options, _MODELS["pool"]))
    pool, count = bj.ArmPool(losses), sum(map(len, losses.values()))
    print(f"Pool: {count:,} losses of {len(losses):,} arms ({listing(list(losses))})", end="\n\n")
    return pool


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


class Problem:
    """Checks that the options, and the names in `grid`, describe one model.

    `swept` maps the grid names that belong to the model to the options that they stand for.
    """

    def __init__(self, options: dict[str, Any], grid: dict[str, Any]) -> None:
        self.options = options
        given = {name: _flag(name) for name in _given(options, _OPTIONS)}
        self.swept = {name: option for name, option in GRID_OPTIONS.items() if name in grid}
        if any(name in given for name in _SOURCES if name != "prior"):
            self.swept.pop("prior", None)  # it is then a policy's prior
        for name, option in self.swept.items():
            if option in given:
                raise ValueError(f"give {given[option]} or the grid name {name}, not both")
            given[option] = f"the grid name {name}"
        sources = [name for name in _SOURCES if name in given]
        if len(sources) != 1:
            raise ValueError(f"give the arms with exactly one of {', '.join(map(_flag, _SOURCES))}")
        self.model = next(name for name in _MODELS if name in given)
        for name in given:
            if name not in (self.model, *sources, *_MODELS[self.model]):
                raise ValueError(f"{given[name]} does not go with {given[self.model]}")
        self.fit = _fit(options) if self.model == "clicks" else None
        self.pool = _pool(options) if self.model == "pool" else None

    def at(self, **point: Any) -> Any:
        """The environment at a point of the grid. One with too few arms for L is None."""
        options = self.options | {option: point[name] for name, option in self.swept.items()}
        plays = options["plays"]
        if self.model == "prior":
            return _infinite_arms(options)
        if self.pool:
            return self.pool
        if self.fit:
            return _best_positions(self.fit.means, self.fit.examination, plays, self.fit.names)
        means = _means(options)
        if "K" in self.swept and plays is not None and plays > len(means):
            return None
        if self.model == "examination":
            return _best_positions(means, options["examination"], plays)
        if self.model == "stop":
            return bj.CascadeClick(means, 1 if plays is None else plays, options["stop"])
        return bj.MultiPlay(means, **_given(options, ("plays", *_DISCOUNTING)))
