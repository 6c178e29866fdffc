"""The infinite-arms problems that users build."""

import hashlib
from typing import Any

import equinox as eqx
import numpy as np

from bandit_jax._engine.game import Game
from bandit_jax._engine.measuring import Measures
from bandit_jax._engine.vetting import require_methods
from bandit_jax._support.checks import is_traced
from bandit_jax._support.overrides import holds
from bandit_jax.infinite import declarations, theory
from bandit_jax.infinite.arm_sources import Drawn, Pooled
from bandit_jax.infinite.joining import join
from bandit_jax.infinite.losses import Bernoulli, Losses
from bandit_jax.infinite.observations import observations_by_arm
from bandit_jax.infinite.priors import Prior, Uniform
from bandit_jax.protocols.bounds import Bound
from bandit_jax.protocols.rule import Knowledge, Rule

_ROOM_IF_UNKNOWN = 2**14


def _require_rule(rule: Any, env: Any) -> None:
    require_methods(rule, env, "an infinite-arms rule", ("keep", "prepared"))


class InfiniteArms(eqx.Module):
    """An endless supply of arms. Regret is the sum of the means of the arms pulled.

    Args:
        prior: The distribution of a new arm's mean loss, from `priors`. The default is `Uniform()`.
        losses: The distribution of one pull's loss given that mean, from `losses`. The default is
            `Bernoulli()`.
        skip: Whether to draw each run of zero losses at once, wherever the rule allows it. That is
            exact. `skip=False` draws every pull.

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
        self._check_declarations()
        if not is_traced(self.prior.high) and self.prior.high > self.losses.largest_mean:
            raise ValueError(
                f"the prior has means up to {self.prior.high:g}, but {type(self.losses).__name__} "
                f"losses allow at most {self.losses.largest_mean:g}: "
                "use Poisson, Exponential or Gamma"
            )

    def _check_declarations(self) -> None:
        declarations.check_prior(self.prior)
        declarations.check_losses(self.losses)

    def bound(self) -> Bound:
        """Chan and Hu's lower bound on regret, C n^(β / (β + 1))."""
        constant, beta = theory.infinite_constant(self.prior, self.losses), self.prior.beta
        return Bound("Chan and Hu's bound", "asymptotic", constant, beta / (beta + 1))

    def _likely_arms(self, horizon: int) -> float:
        """More arms than nearly any run tries: each costs about λ of the regret."""
        if is_traced(self):
            return _ROOM_IF_UNKNOWN
        cost = theory.exploration_cost(self.prior, self.losses)
        tail = 1 + 8 / self.prior.beta**2  # the smaller β is, the more runs differ
        return 256 + tail * self.bound().at(horizon) / cost

    def game(self, rule: Rule, horizon: int, measures: Measures) -> Game:
        _require_rule(rule, self)
        self._check_declarations()  # a class may have been patched since
        prior, losses = self.prior, self.losses
        known = Knowledge(horizon, prior, losses, declarations.is_binary(losses))
        quickest = losses.prepared(prior.high) if holds(losses, "prepared") else losses
        return join(rule, known, Drawn(prior, quickest), measures, self._likely_arms, self.skip)


class ArmPool(eqx.Module):
    """A finite pool of real arms, such as servers, whose observed losses are resampled.

    Each run meets the arms in its own random order. A rule that uses the pool up and does not
    recall arms keeps the best sample mean for good.

    Args:
        table: An array or data frame with one column for each arm, or a dict from each arm to its
            observations. Entries that are NaN or masked are left out.
    """

    supply: Pooled = eqx.field(repr=False)
    digest: str = eqx.field(static=True)

    def __init__(self, table: Any) -> None:
        columns = observations_by_arm(table)
        counts, observations = np.array(list(map(len, columns))), np.concatenate(columns)
        means = np.array([column.mean() for column in columns])
        self.supply = Pooled(observations, np.cumsum(counts) - counts, counts, means)
        self.digest = hashlib.sha256(counts.tobytes() + observations.tobytes()).hexdigest()

    def bound(self) -> None:
        """No lower bound is known for a pool."""

    def game(self, rule: Rule, horizon: int, measures: Measures) -> Game:
        _require_rule(rule, self)
        known, arms = Knowledge(horizon, None, None, False), len(self.supply.means)
        return join(rule, known, self.supply, measures, lambda _: arms, False)
