"""Bounds and the quantities behind them. Each is differentiable, and float64 unless traced."""

from typing import Any

from bandit_jax._support.checks import Range
from bandit_jax.infinite.theory import (
    asymptotic_target,
    empirical_factor,
    exact_target,
    exploration_cost,
    infinite_constant,
    p,
    threshold_regret,
    v,
)
from bandit_jax.multiplay.bounds import (
    bernoulli_kl,
    cascade_constant,
    classify_arms,
    gaussian_constant,
    multiplay_constant,
    position_based_constant,
)

__all__ = [
    "asymptotic_bound",
    "asymptotic_target",
    "bernoulli_kl",
    "cascade_constant",
    "classify_arms",
    "empirical_factor",
    "exact_target",
    "exploration_cost",
    "gaussian_constant",
    "infinite_constant",
    "multiplay_constant",
    "p",
    "position_based_constant",
    "threshold_regret",
    "v",
]


def asymptotic_bound(env: Any, horizon: Any) -> Any:
    """The tightest known lower bound on regret at `horizon`. `env.bound()` names it.

    It bounds the growth of regret, so a good policy may lie below it at any finite horizon.

    Args:
        env: The environment.
        horizon: A number of rounds, or an array of them.
    """
    Range(1).check("horizon", horizon)
    if (bound := env.bound()) is None:
        raise ValueError(
            f"no lower bound is known for this {type(env).__name__}: there is none for discounts "
            "that depend on the arm, a stop under 1, Beta rewards, means that change, random "
            "instances or a finite pool"
        )
    return bound.at(horizon)
