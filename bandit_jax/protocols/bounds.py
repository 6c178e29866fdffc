"""A lower bound on regret, as plots and summaries show it."""

from typing import Any, NamedTuple

from bandit_jax._support.checks import array_library


class Bound(NamedTuple):
    """`constant` ln T, or `constant` T^`exponent`. `status` is "asymptotic" or "conjectured".

    A bound with an exponent concerns rules that know the horizon, so it holds there alone.
    """

    name: str
    status: str
    constant: Any
    exponent: Any = None

    def at(self, horizon: Any) -> Any:
        xp = array_library(horizon)
        horizon = xp.asarray(horizon) * 1.0
        return self.constant * (
            xp.log(horizon) if self.exponent is None else horizon**self.exponent
        )
