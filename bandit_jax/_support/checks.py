"""Checks on what users pass in. Each error names the argument, its value and what is allowed."""

import dataclasses
import math
import numbers
import reprlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from bandit_jax._support.overrides import remember
from bandit_jax._xla.tracing import is_traced

MAX_HORIZON = 2 * 10**9  # rounds are counted in int32
MAX_RUNS = 10**8
MAX_ARMS = 10**6
MAX_PLAYS = 1000


def array_library(*trees: Any) -> Any:
    """NumPy where the numbers are known, so that set-up runs in float64 and compiles nothing."""
    return jnp if is_traced(*trees) else np


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if is_traced(value):
        raise TypeError(f"{name} fixes the program's shape, so it cannot be traced: make it static")
    if isinstance(value, np.ndarray | np.generic | jax.Array) and value.ndim == 0:
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and value == int(value)):
        raise ValueError(f"{name} is {value!r}, but must be a whole number from {low} to {high:,}")
    return int(value)


def real_array(name: str, value: Any) -> Any:
    """A read-only float64 copy of `value`, or a JAX array if it is traced."""
    if is_traced(value):
        return jnp.asarray(value) * 1.0
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} is {reprlib.repr(value)}, but must hold only numbers") from None
    array.flags.writeable = False
    return array


class Range(NamedTuple):
    """The finite numbers from `low` to `high`; without `low` itself if `strict`.

    If `whole`, only whole numbers are allowed, and so there is no gradient.

    Attributes:
        low: The smallest value allowed.
        high: The largest value allowed.
        strict: Whether `low` itself is left out.
        whole: Whether only whole numbers are allowed. Gradients leave such a parameter alone.
    """

    low: float = -math.inf
    high: float = math.inf
    strict: bool = False
    whole: bool = False

    def holds(self, value: Any) -> Any:
        above = value > self.low if self.strict else value >= self.low
        inside = above & (value <= self.high) & (abs(value) < math.inf)
        return inside & (value == array_library(value).floor(value)) if self.whole else inside

    def check(self, name: str, value: Any) -> None:
        """Raise if `value` is known and lies outside the range."""
        if is_traced(value):
            return
        array = real_array(name, value)
        inside = self.holds(array)
        if not inside.all():
            index = np.argwhere(~inside)[0].tolist()
            interval = f"{'(' if self.strict else '['}{self.low:g}, {self.high:g}"
            interval += "]" if self.high < math.inf else ")"
            shown = f"{name}{index or ''} is {array[tuple(index)]:g}"
            kind = "a whole number" if self.whole else "a number"
            raise ValueError(f"{shown}, but must be {kind} in {interval}")


PROBABILITY = Range(0, 1)
POSITIVE = Range(0, strict=True)
NON_NEGATIVE = Range(0)
Limits = dict[str, tuple[Any, Range]]


def parameter(default: Any, allowed: Range = POSITIVE, *, by_arm: bool = False) -> Any:
    """A numeric field of a policy, with the range that checks enforce and `tune` respects.

    A value must have the shape of `default`. A default of None stands for one number, which is
    otherwise derived from the setting.

    Args:
        default: The value if none is given: a number, a tuple of numbers, or None.
        allowed: The range of each number.
        by_arm: Whether each number of a tuple may instead be an array with one for each arm.
    """

    def convert_entry(value: Any) -> Any:
        is_list = isinstance(value, list | tuple) or np.ndim(value) > 0
        return real_array("a parameter", value) if by_arm and is_list else convert(value)

    def convert(value: Any) -> Any:
        if isinstance(value, list | tuple) or 1 <= np.ndim(value) <= 1 + by_arm:
            return tuple(map(convert_entry, value))
        return float(value) if isinstance(value, numbers.Real) else value

    metadata = {"range": allowed, "by_arm": by_arm}
    return eqx.field(default=default, converter=convert, metadata=metadata)


def whole_field(name: str, low: int, high: int, default: Any = dataclasses.MISSING) -> Any:
    """A whole-number field that fixes the program's shape, so that each value compiles anew.

    Args:
        name: What errors call it.
        low: The least value allowed.
        high: The greatest value allowed.
        default: The value if none is given.
    """
    return eqx.field(
        static=True, default=default, converter=lambda value: whole_number(name, value, low, high)
    )


def ranged_fields(tree: Any) -> Iterator[tuple[dataclasses.Field, Any]]:
    """The fields made by `parameter` that are set, with their values."""
    for field in dataclasses.fields(tree) if dataclasses.is_dataclass(tree) else ():
        value = getattr(tree, field.name)
        if "range" in field.metadata and value is not None:
            yield field, value


def _derived_ranges(tree: Any) -> Limits:
    return tree.derived_ranges() if isinstance(tree, Checked) else {}


def _check_field(name: str, field: dataclasses.Field, value: Any) -> None:
    default, allowed = np.asarray(field.default), field.metadata["range"]
    by_arm = field.metadata.get("by_arm", False)
    if by_arm and isinstance(value, tuple) and len(value) == default.size:
        for index, entry in enumerate(value):
            if (shape := real_array(name, entry).shape)[1:]:
                raise ValueError(
                    f"{name}[{index}] has shape {shape}, but must be a list of numbers"
                )
            allowed.check(f"{name}[{index}]", entry)
    elif by_arm or real_array(name, value).shape != default.shape:
        wanted = "one number" if default.size == 1 else f"{default.size} numbers"
        wanted += f", or {default.size} lists with a number for each arm" * by_arm
        raise ValueError(f"{name} is {reprlib.repr(value)}, but must be {wanted}")
    else:
        allowed.check(name, value)


def check_parameters(tree: Any) -> None:
    for field, value in ranged_fields(tree):
        _check_field(f"{type(tree).__name__}'s {field.name}", field, value)
    for name, (value, allowed) in _derived_ranges(tree).items():
        allowed.check(f"{type(tree).__name__}'s {name}", value)


def parameters_hold(tree: Any) -> Any:
    """Whether all parameters are in range, those of its parts too: the check for traced values,
    which cannot raise."""
    ranged = [(value, field.metadata["range"]) for field, value in ranged_fields(tree)]
    inside = True
    for value, allowed in (*ranged, *_derived_ranges(tree).values()):
        for leaf in jax.tree.leaves(value):
            inside &= allowed.holds(jnp.asarray(leaf)).all()
    for part in jax.tree.leaves(tree, lambda x: x is not tree and dataclasses.is_dataclass(x)):
        if part is not tree and dataclasses.is_dataclass(part):
            inside &= parameters_hold(part)
    return inside


class Checked(eqx.Module):
    """A module whose `parameter` fields are checked when it is built."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        remember(cls)

    def derived_ranges(self) -> Limits:
        """Limits on quantities computed from the parameters: each value and its range, by name."""
        return {}

    def __check_init__(self) -> None:
        check_parameters(self)
