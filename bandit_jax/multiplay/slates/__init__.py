"""Optimisers: functions from means and discounts to a slate of high expected reward."""

from bandit_jax.multiplay.slates.choice import Optimiser as Optimiser
from bandit_jax.multiplay.slates.choice import (
    best_with_random_ties,
    default_optimiser,
    exact_best,
)
from bandit_jax.multiplay.slates.greedy import by_arm
from bandit_jax.multiplay.slates.orders import approximate
from bandit_jax.multiplay.slates.search import exhaustive

__all__ = [
    "approximate",
    "best_with_random_ties",
    "by_arm",
    "default_optimiser",
    "exact_best",
    "exhaustive",
]
