"""The click models that users build."""

import abc
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Key

from bandit_jax._engine.game import Game
from bandit_jax._engine.measuring import Measures
from bandit_jax._engine.structure import in_float32
from bandit_jax._support.checks import (
    MAX_ARMS,
    MAX_PLAYS,
    NON_NEGATIVE,
    PROBABILITY,
    Range,
    array_library,
    real_array,
    whole_number,
)
from bandit_jax._support.overrides import holds
from bandit_jax.multiplay import bounds
from bandit_jax.multiplay.instances import (
    CascadeInstance,
    DiscountedInstance,
    Instance,
    RewardInstance,
)
from bandit_jax.multiplay.luck import Luck
from bandit_jax.multiplay.skipping.coverage import slate_game
from bandit_jax.multiplay.slates import exact_best
from bandit_jax.protocols import (
    ByTable,
    Environment,
    Positions,
    Response,
    Round,
    RoundKey,
    Slate,
    Truth,
)
from bandit_jax.protocols.discounts import ByPosition, Discounts, simplest_form
from bandit_jax.random.distributions.base import Distribution, is_as_built
from bandit_jax.random.distributions.continuous import Gaussian
from bandit_jax.random.distributions.discrete import Bernoulli

_CLICKS = Bernoulli()


def _rates(name: str, value: Any, shapes: dict[tuple[int, ...], str]) -> Any:
    array = real_array(name, value)
    if array.shape not in shapes:
        raise ValueError(
            f"{name} has shape {array.shape}, but must be {' or '.join(shapes.values())}"
        )
    PROBABILITY.check(name, array)
    return array


def _rate_list(name: str, value: Any, each: str, most: int, allowed: Range = PROBABILITY) -> Any:
    array = real_array(name, value)
    if array.ndim != 1 or not 1 <= len(array) <= most:
        raise ValueError(
            f"{name} has shape {array.shape}, but must list one rate for each {each}, "
            f"1 to {most:,} in all"
        )
    allowed.check(name, array)
    return array


class ClickModel(Environment):
    """K arms with `means`, of which `plays` are shown. `names` labels the arms."""

    means: Float[Array, " K"]
    plays: int = eqx.field(static=True)
    names: tuple[str, ...] | None = eqx.field(static=True)

    def _set_arms(self, means: Any, plays: Any, names: Any) -> None:
        self.means = _rate_list("means", means, "arm", MAX_ARMS, self.mean_range)
        self.plays = whole_number("plays", plays, 1, min(self.arms, MAX_PLAYS))
        self.names = None if names is None else tuple(map(str, names))
        if self.names is not None and not len(self.names) == len(set(self.names)) == self.arms:
            raise ValueError(f"names is {self.names}, but must hold {self.arms} distinct names")

    @property
    def arms(self) -> int:
        return len(self.means)

    @property
    def mean_range(self) -> Range:
        """The means that an arm may have."""
        return PROBABILITY

    @abc.abstractmethod
    def _position_rates(self) -> Any:
        """The probabilities that describe the positions."""

    @abc.abstractmethod
    def instance(self) -> Instance:
        """The model with its exact best slate found."""

    @abc.abstractmethod
    def bound(self) -> bounds.Bound | None:
        """The tightest lower bound on regret that applies, if any is known."""

    def best_slate(self) -> Any:
        """The slate with the largest expected reward."""
        return self.instance().best

    def prepared(self) -> Environment:
        played = ("init", "step", "truth", "positions", "is_best_set", "in_range")
        return self.instance() if holds(self, "prepared", *played) else self

    def game(self, policy: Any, horizon: int, measures: Measures) -> Game:
        return slate_game(self, policy, horizon, measures)

    def _running(self) -> Instance:
        """For a subclass or another environment that calls the methods below."""
        return jax.tree.map(jnp.asarray, in_float32(self.instance()))

    def init(self, key: Key[Array, ""]) -> Luck:
        return self._running().init(key)

    def step(self, state: Luck, t: Round, slate: Slate, key: RoundKey) -> tuple[Response, Luck]:
        return self._running().step(state, t, slate, key)

    def truth(self, state: Luck, t: Round) -> Truth:
        return self._running().truth(state, t)

    def positions(self, state: Luck, t: Round) -> Positions:
        return self._running().positions(state, t)

    def is_best_set(self, state: Luck, t: Round, slate: Slate) -> Bool[Array, ""] | None:
        return self._running().is_best_set(state, t, slate)

    def in_range(self, state: Luck) -> Bool[Array, ""]:
        return self._running().in_range(state)

    def _in_float64(self) -> Any:
        """A copy that has passed through JAX holds JAX arrays, on which NumPy would not compute."""
        return jax.tree.map(
            lambda leaf: real_array("a rate", leaf) if eqx.is_array_like(leaf) else leaf, self
        )

    def _common(self, ranking: Any, worth: Any = None) -> dict[str, Any]:
        """The fields of every `Instance`. `worth` orders the positions, if not the first first."""
        xp = array_library(self, ranking)
        standing = None if worth is None else xp.argsort(xp.argsort(-worth, stable=True))
        means = xp.asarray(self.means)
        best = ranking if standing is None else xp.asarray(ranking)[standing]
        offsets = means - means[ranking[-1]]
        rates = [PROBABILITY.holds(leaf).all() for leaf in jax.tree.leaves(self._position_rates())]
        valid = xp.array([self.mean_range.holds(means).all(), *rates]).all()
        return {
            "means": means,
            "offsets": offsets,
            "best": best,
            "best_means": means[best],
            "best_offsets": offsets[best],
            "standing": standing,
            "valid": valid,
        }


class MultiPlay(ClickModel):
    """The multiple-play bandit of Komiyama, Honda and Nakagawa (2015), with discounts.

    Position l is reached with probability γ_2(I_1) ⋯ γ_l(I_{l-1}), and then pays a reward with the
    mean of its arm. A position that is not reached pays 0.

    Args:
        means: Each arm's mean reward, in any order.
        plays: L, the number of arms shown in a round.
        discount: A number, one value for each of positions 2 to L, or an (L-1, K) table whose
            `[l-2, i]` is γ_l(i).
        arm_discount: One value for each arm, which multiplies `discount`.
        scanning: Whether one user reads downwards and stops for good. Otherwise the positions are
            independent.
        names: A label for each arm.
        rewards: Their distribution, from `bj.rewards`. The default is `Bernoulli()`: clicks.
        skip: Whether MP-TS and BC-MP-TS may draw a long run's quiet rounds in bulk, which changes
            no distribution. With `False` they play every round.

    >>> MultiPlay([0.1, 0.5, 0.3], plays=2, discount=0.7).best_slate().tolist()
    [1, 2]
    """

    discount: Float[Array, "..."]
    arm_discount: Float[Array, " K"] | None
    scanning: bool = eqx.field(static=True)
    rewards: Distribution
    skip: bool = eqx.field(static=True)

    def __init__(
        self,
        means: Any,
        plays: int = 1,
        discount: Any = 1.0,
        arm_discount: Any = None,
        *,
        scanning: bool = False,
        names: Any = None,
        rewards: Distribution = _CLICKS,
        skip: bool = True,
    ) -> None:
        if not isinstance(rewards, Distribution):
            raise TypeError(
                f"rewards is {rewards!r}, but must be a distribution, such as rewards.Gaussian(1.0)"
            )
        self.rewards = rewards
        self._set_arms(means, plays, names)
        later, arms = self.plays - 1, self.arms
        forms = {
            (): "a number",
            (later,): f"{later} values, one for each position after the first,",
            (later, arms): f"a table of shape {(later, arms)}",
        }
        self.discount = _rates("discount", discount, forms)
        if arm_discount is not None:
            arm_discount = _rates("arm_discount", arm_discount, {(arms,): f"{arms} values"})
        self.arm_discount = arm_discount
        self.scanning, self.skip = bool(scanning), bool(skip)

    @property
    def mean_range(self) -> Range:
        return Range(self.rewards.smallest_mean, self.rewards.largest_mean)

    @property
    def has_clicks(self) -> bool:
        """Whether the rewards are the built-in Bernoulli ones."""
        return is_as_built(self.rewards, Bernoulli)

    def _allows_skipping(self) -> bool:
        """A leap needs independent clicks, whose chances depend on the arm and position alone."""
        is_independent = self.has_clicks and not self.scanning
        return self.skip and is_independent and isinstance(self.discounts, ByPosition)

    def _position_rates(self) -> Any:
        return self.discount, self.arm_discount

    @property
    def discounts(self) -> Discounts:
        return simplest_form(self.discount, self.arm_discount, self.arms, self.plays)

    def instance(self) -> DiscountedInstance:
        env = self._in_float64()
        discounts = env.discounts
        is_table = isinstance(discounts, ByTable)
        if is_table:  # the search for the best slate relies on this
            NON_NEGATIVE.check("with discounts that depend on the arm, means", env.means)
        best = exact_best(env.means, discounts)
        fields = env._common(best) | {"discounts": discounts, "scanning": self.scanning}
        fields |= {"best_reach": discounts.reach(best), "table_offsets": None}
        if is_table:
            table = array_library(env).asarray(discounts.table)
            fields["table_offsets"] = table - table[np.arange(self.plays - 1), best[:-1], None]
            fields["valid"] &= NON_NEGATIVE.holds(env.means).all()
        if self.has_clicks:
            return DiscountedInstance(**fields)
        return RewardInstance(**fields, rewards=self.rewards)

    def bound(self) -> bounds.Bound | None:
        env = self._in_float64()
        discount = bounds.with_kinks(env.discount)
        discounts = simplest_form(discount, env.arm_discount, self.arms, self.plays)
        if not isinstance(discounts, ByPosition):
            return None
        if is_as_built(self.rewards, Gaussian):
            return bounds.gaussian(env.means, discounts.rates, env.rewards.sigma)
        return (
            bounds.discounted(env.means, discounts.rates, self.scanning)
            if self.has_clicks
            else None
        )


class PositionBased(ClickModel):
    """The position-based model: arm k at position l is clicked with probability κ_l θ_k.

    The model is that of Lagrée, Vernade and Cappé (2016).

    Args:
        means: Each arm's θ, in any order.
        examination: Each position's κ. These need not decrease.
        names: A label for each arm.
        known: If false, policies are told neither the examination rates nor their order.
        skip: Whether MP-TS and BC-MP-TS may draw a long run's quiet rounds in bulk, which changes
            no distribution. With `False` they play every round.

    >>> PositionBased([0.1, 0.5, 0.3], examination=[0.6, 1.0]).best_slate().tolist()
    [2, 1]
    """

    examination: Float[Array, " L"]
    known: bool = eqx.field(static=True)
    skip: bool = eqx.field(static=True)

    def __init__(
        self,
        means: Any,
        examination: Any,
        *,
        names: Any = None,
        known: bool = True,
        skip: bool = True,
    ) -> None:
        self.known, self.skip = bool(known), bool(skip)
        most = min(len(_rate_list("means", means, "arm", MAX_ARMS)), MAX_PLAYS)
        self.examination = _rate_list("examination", examination, "position", most)
        self._set_arms(means, len(self.examination), names)

    def _allows_skipping(self) -> bool:
        return self.skip

    def _position_rates(self) -> Any:
        return self.examination

    def instance(self) -> DiscountedInstance:
        env = self._in_float64()
        discounts = ByPosition(env.examination)
        return DiscountedInstance(
            **env._common(exact_best(env.means, discounts), env.examination),
            discounts=discounts,
            table_offsets=None,
            best_reach=env.examination,
            scanning=False,
            known=self.known,
        )

    def bound(self) -> bounds.Bound:
        env = self._in_float64()
        constant = bounds.position_based_constant(env.means, env.examination)
        return bounds.Bound("position-based bound", "asymptotic", constant)


class CascadeClick(ClickModel):
    """One user scans down, and after a click at l stops, satisfied, with probability `stop`.

    The reward is 1 - Π (1 - stop_l w).

    Args:
        means: Each arm's attraction w, in any order.
        plays: L, the number of arms shown in a round.
        stop: A number, or one value for each position. 1 is the cascade model (Kveton et al.
            2015), and less is the dependent click model.
        names: A label for each arm.
    """

    stop: Float[Array, "..."]

    def __init__(self, means: Any, plays: int, stop: Any = 1.0, *, names: Any = None) -> None:
        self._set_arms(means, plays, names)
        forms = {(): "a number", (self.plays,): f"{self.plays} values, one for each position"}
        self.stop = _rates("stop", stop, forms)

    def _position_rates(self) -> Any:
        return self.stop

    def instance(self) -> Instance:
        env, xp = self._in_float64(), array_library(self)
        stop = xp.broadcast_to(env.stop, (self.plays,))
        ranking = exact_best(env.means, ByPosition(stop))
        common = env._common(ranking, stop if env.stop.ndim else None)
        unsatisfied = xp.cumprod(xp.append(1.0, 1 - stop * common["best_means"]))[:-1]
        return CascadeInstance(**common, stop=stop, best_unsatisfied=unsatisfied)

    def bound(self) -> bounds.Bound | None:
        env = self._in_float64()
        if not np.all(env.stop == 1):
            return None
        constant = bounds.cascade_constant(env.means, self.plays)
        return bounds.Bound("cascade bound", "asymptotic", constant)
