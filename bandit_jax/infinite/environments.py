"""The infinite-arms problems that users build."""

import hashlib
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import numpy as np

from bandit_jax._engine.measuring import Measures
from bandit_jax._engine.vetting import blaming, require_methods
from bandit_jax._support.checks import NON_NEGATIVE, is_traced, real_array
from bandit_jax.infinite import theory
from bandit_jax.infinite.arm_sources import Drawn, Pooled
from bandit_jax.infinite.game import MAX_CAPACITY, InfiniteGame
from bandit_jax.infinite.losses import Bernoulli, Losses, OftenZero
from bandit_jax.infinite.priors import Prior, Uniform
from bandit_jax.protocols.bounds import Bound
from bandit_jax.protocols.rule import Knowledge, Rule

_ROOM_IF_UNKNOWN = 2**14


def _game(env: Any, rule: Rule, known: Knowledge, supply: Any, skip: bool) -> InfiniteGame:
    require_methods(rule, env, "an infinite-arms rule", ("keep", "prepared"))
    with blaming(rule):
        rule = rule.prepared(known)
    capacity = 0
    if rule.recalls in ("frozen", "ageing"):
        room = min(rule.most_arms(known) or env.likely_arms(known.horizon), known.horizon)
        capacity = int(min(room + 1, MAX_CAPACITY))  # a spare slot takes the arm in play
    can_wait = rule.switches_on_loss or type(rule).waits_for_loss is not Rule.waits_for_loss
    skips = skip and can_wait and rule.recalls != "ageing" and isinstance(known.losses, OftenZero)
    return InfiniteGame(rule, known.horizon, supply, capacity, skips)


class InfiniteArms(eqx.Module):
    """Each new arm draws its mean from `prior`, and each pull draws a loss from `losses`.

    Regret is the sum of the means of the arms pulled. Runs of zero losses are skipped, exactly,
    wherever the rule allows; `skip=False` plays every round.

    >>> import bandit_jax as bj
    >>> round(float(bj.asymptotic_bound(InfiniteArms(Uniform(), Bernoulli()), 10_000)), 2)
    141.42
    """

    prior: Any
    losses: Losses
    skip: bool = eqx.field(static=True)

    def __init__(self, prior: Any = None, losses: Any = None, *, skip: bool = True) -> None:
        self.prior = Uniform() if prior is None else prior
        self.losses = Bernoulli() if losses is None else losses
        self.skip = bool(skip)
        for name, kind, example in (
            ("prior", Prior, "priors.Uniform()"),
            ("losses", Losses, "losses.Bernoulli()"),
        ):
            if not isinstance(getattr(self, name), kind):
                given = getattr(self, name)
                raise TypeError(
                    f"{name} is {given!r}, but must be a {kind.__name__}, such as {example}"
                )
        if missing := [name for name in ("alpha", "beta") if not hasattr(self.prior, name)]:
            raise TypeError(f"{type(self.prior).__name__} must give {' and '.join(missing)}")
        if not is_traced(self.prior.high) and self.prior.high > self.losses.largest_mean:
            raise ValueError(
                f"the prior has means up to {self.prior.high:g}, but {type(self.losses).__name__} "
                f"losses allow at most {self.losses.largest_mean:g}: "
                "use Poisson, Exponential or Gamma"
            )

    def bound(self) -> Bound:
        constant, beta = theory.infinite_constant(self.prior, self.losses), self.prior.beta
        return Bound("Chan and Hu's bound", "asymptotic", constant, beta / (beta + 1))

    def likely_arms(self, horizon: int) -> float:
        """More arms than nearly any run tries: each costs about λ of the regret."""
        if is_traced(self):
            return _ROOM_IF_UNKNOWN
        cost = theory.exploration_cost(self.prior, self.losses)
        tail = 1 + 8 / self.prior.beta**2  # the smaller β is, the more runs differ
        return 256 + tail * self.bound().at(horizon) / cost

    def game(self, rule: Rule, horizon: int, measures: Measures) -> InfiniteGame:
        supply = Drawn(self.prior, self.losses.prepared(self.prior.high))
        return _game(self, rule, Knowledge(horizon, self.prior, self.losses), supply, self.skip)


class ArmPool(eqx.Module):
    """A finite pool of real arms, such as servers, whose observed losses are resampled.

    `table` has one column for each arm, with NaN for a missing observation, or is a dict from
    each arm to its observations. Each run meets the arms in its own random order. A rule that
    uses the pool up and does not recall arms keeps the best sample mean for good.
    """

    supply: Pooled = eqx.field(repr=False)
    digest: str = eqx.field(static=True)

    def __init__(self, table: Any) -> None:
        if not isinstance(table, Mapping):
            array = real_array("table", table)
            if array.ndim != 2:
                raise ValueError(f"table has shape {array.shape}, but must have one column an arm")
            table = dict(
                zip(getattr(table, "columns", range(array.shape[1])), array.T, strict=True)
            )
            if len(table) != array.shape[1]:
                raise ValueError("table has two columns with one name, but each arm needs its own")
        columns = []
        for name, observed in table.items():
            column = real_array(f"arm {name!r}", observed).ravel()
            columns.append(column[~np.isnan(column)])
            if not len(columns[-1]):
                raise ValueError(f"arm {name!r} has no observed loss: leave it out of the table")
            if not NON_NEGATIVE.holds(columns[-1]).all():
                raise ValueError(
                    f"arm {name!r} has a loss that is negative or infinite: "
                    "use finite losses, shifted so that the smallest is 0"
                )
        if not columns:
            raise ValueError("table has no arms")
        counts, observations = np.array(list(map(len, columns))), np.concatenate(columns)
        means = np.array([column.mean() for column in columns])
        self.supply = Pooled(observations, np.cumsum(counts) - counts, counts, means)
        self.digest = hashlib.sha256(counts.tobytes() + observations.tobytes()).hexdigest()

    def bound(self) -> None:
        return None

    def likely_arms(self, horizon: int) -> int:
        return len(self.supply.means)

    def game(self, rule: Rule, horizon: int, measures: Measures) -> InfiniteGame:
        return _game(self, rule, Knowledge(horizon, None, None), self.supply, False)
