"""How likely each position of a slate is to be reached."""

import abc
from itertools import accumulate
from operator import mul
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bandit_jax._support.checks import array_library, is_traced
from bandit_jax._xla.barriers import stored
from bandit_jax.ops import take


class Discounts(eqx.Module):
    """The discounts γ_l(i), held in the simplest form that expresses them."""

    @property
    @abc.abstractmethod
    def plays(self) -> int: ...

    @abc.abstractmethod
    def reach(self, slate: Int[Array, " L"]) -> Float[Array, " L"]:
        """r_l = γ_2(I_1) ⋯ γ_l(I_{l-1}) for each position l."""


class ByPosition(Discounts):
    """Position l is reached with probability `rates[l]`, whatever is shown.

    Args:
        rates: The chance that each position is reached.
    """

    rates: Float[Array, " L"]

    @property
    def plays(self) -> int:
        return len(self.rates)

    def reach(self, slate: Int[Array, " L"]) -> Float[Array, " L"]:
        return self.rates


class ByTable(Discounts):
    """`table[l - 2, i]` is γ_l(i). If `same_rows`, a discount depends on the arm alone.

    Args:
        table: The chance of going on from each position but the last, for each arm shown there.
        same_rows: Whether all rows of the table are known to be equal.
    """

    table: Float[Array, "L-1 K"]
    same_rows: bool = eqx.field(static=True, default=False)

    @property
    def plays(self) -> int:
        return len(self.table) + 1

    def reach(self, slate: Int[Array, " L"]) -> Any:
        if not is_traced(self, slate):
            return np.cumprod([1.0, *self.table[np.arange(self.plays - 1), slate[:-1]]])
        onward = stored([take(row, arm) for row, arm in zip(self.table, slate[:-1], strict=True)])
        return stored(jnp.stack(list(accumulate(onward, mul, initial=jnp.ones_like(onward[0])))))


def simplest_form(discount: Any, arm_discount: Any, arms: int, plays: int) -> Discounts:
    """`MultiPlay`'s arguments as `Discounts`. Traced ones are judged by their shapes alone."""
    xp = array_library(discount, arm_discount)
    table = xp.reshape(discount, (-1, 1)) if xp.ndim(discount) < 2 else discount
    if arm_discount is not None:
        table = table * arm_discount
    same_rows, same_columns = len(table) == 1, table.shape[1] == 1 or plays == 1
    if xp is np:
        same_rows, same_columns = (table == table[:1]).all(), (table == table[:, :1]).all()
    table = xp.broadcast_to(table, (plays - 1, arms))
    if same_columns or plays == 1:
        return ByPosition(xp.cumprod(xp.concatenate([xp.ones(1, table.dtype), table[:, 0]])))
    return ByTable(table, bool(same_rows))
