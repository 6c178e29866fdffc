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
_LISTING = ("arms", "plays", "change")
_DISCOUNTING = ("discount", "arm_discount", "scanning")
# The first option here that is given picks the model, which takes the options beside it.
_MODELS = {
    "prior": ("losses",),
    "pool": (*_READING, *_POOLING),
    "clicks": ("plays", "no_shrink", "hide_examination", *_READING, *_FITTING),
    "examination": (*_LISTING, "hide_examination"),
    "stop": _LISTING,
    "means": (*_LISTING, *_DISCOUNTING, "rewards"),
    "means_between": (*_LISTING, *_DISCOUNTING, "rewards"),
}
_OPTIONS = [*_MODELS, *(name for names in _MODELS.values() for name in names)]
GRID_OPTIONS = {
    "K": "arms",
    "L": "plays",
    **{x: x for x in ("discount", "stop", "rewards", "prior", "losses")},
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def given(options: dict[str, Any], names: Any) -> dict[str, Any]:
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
        for name, value in given(options, names).items()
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


def _pieces(options: dict[str, Any]) -> list[Any]:
    """The means at the start, and after each change."""
    means, arms, ends = options["means"], options["arms"], options["means_between"]
    later = [means for _, means in options["change"] or ()]
    if means is None:
        if len(ends) != 2 or arms is None:
            raise ValueError("--means-between takes two rates, and needs --arms or the grid name K")
        return [np.linspace(ends[0], ends[1], whole_number("K", arms, 1, MAX_ARMS)), *later]
    kept = None if arms is None else whole_number("K", arms, 1, len(means))
    return [piece[:kept] for piece in (means, *later)]


def _position_based(
    options: dict[str, Any], means: Any, examination: Any, names: Any = None
) -> Any:
    """With --plays, only that many of the most examined positions, in the order of the page."""
    if options["plays"] is not None:
        PROBABILITY.check("examination", examination)
        count = whole_number("plays", options["plays"], 1, len(examination))
        best = np.argsort(-np.asarray(examination), stable=True)[:count]
        examination = np.asarray(examination)[np.sort(best)]
    return bj.PositionBased(means, examination, names=names, known=not options["hide_examination"])


def _click_model(options: dict[str, Any], means: Any) -> Any:
    if options["examination"] is not None:
        return _position_based(options, means, options["examination"])
    if options["stop"] is not None:
        return bj.CascadeClick(means, **{"plays": 1} | given(options, ("plays", "stop")))
    kinds = {
        "bernoulli": bj.rewards.Bernoulli,
        "gaussian:SIGMA": bj.rewards.Gaussian,
        "beta:CONCENTRATION": bj.rewards.Beta,
    }
    rewards = _distribution("--rewards", options["rewards"] or "bernoulli", kinds)
    return bj.MultiPlay(means, rewards=rewards, **given(options, ("plays", *_DISCOUNTING)))


class Problem:
    """Checks that the options, and the names in `grid`, describe one model.

    `swept` maps the grid names that belong to the model to the options that they stand for.
    """

    def __init__(self, options: dict[str, Any], grid: dict[str, Any]) -> None:
        self.options = options
        named = {name: _flag(name) for name in given(options, _OPTIONS)}
        self.swept = {name: option for name, option in GRID_OPTIONS.items() if name in grid}
        if any(name in named for name in _SOURCES if name != "prior"):
            self.swept.pop("prior", None)  # it is then a policy's prior
        for name, option in self.swept.items():
            if option in named:
                raise ValueError(f"give {named[option]} or the grid name {name}, not both")
            named[option] = f"the grid name {name}"
        sources = [name for name in _SOURCES if name in named]
        if len(sources) != 1:
            raise ValueError(f"give the arms with exactly one of {', '.join(map(_flag, _SOURCES))}")
        self.model = next(name for name in _MODELS if name in named)
        for name in named:
            if name not in (self.model, *sources, *_MODELS[self.model]):
                raise ValueError(f"{named[name]} does not go with {named[self.model]}")
        self.fit = _fit(options) if self.model == "clicks" else None
        self.pool = _pool(options) if self.model == "pool" else None

    def at(self, **point: Any) -> Any:
        """The environment at a point of the grid. One with too few arms for L is None."""
        options = self.options | {option: point[name] for name, option in self.swept.items()}
        if self.model == "prior":
            return _infinite_arms(options)
        if self.pool:
            return self.pool
        if self.fit:
            return _position_based(options, self.fit.means, self.fit.examination, self.fit.names)
        pieces = _pieces(options)
        if "K" in self.swept and (options["plays"] or 1) > len(pieces[0]):
            return None
        envs = [_click_model(options, means) for means in pieces]
        return bj.Piecewise(envs, [at for at, _ in options["change"]]) if envs[1:] else envs[0]
