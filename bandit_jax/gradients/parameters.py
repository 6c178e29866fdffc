"""The real numbers in an environment and a policy, by name and range."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from bandit_jax._engine.joining import make_game
from bandit_jax._support.checks import PROBABILITY, Range
from bandit_jax.multiplay.environments import ClickModel

OWNERS = ("env", "policy")


class Parameter(NamedTuple):
    """Leaf `leaf` of the pair (env, policy). `name` is the field of its owner that holds it."""

    leaf: int
    owner: str
    name: str
    allowed: Range


def is_real(leaf: Any) -> bool:
    return isinstance(leaf, float) or eqx.is_inexact_array(leaf)


def _allowed(node: Any, path: Sequence[Any]) -> Range:
    allowed = PROBABILITY if isinstance(node, ClickModel) else Range()
    for step in path:
        if not (dataclasses.is_dataclass(node) and hasattr(step, "name")):
            break
        metadata = {field.name: field.metadata for field in dataclasses.fields(node)}[step.name]
        allowed, node = metadata.get("range", allowed), getattr(node, step.name)
    return allowed


def real_parameters(env: Any, policy: Any) -> list[Parameter]:
    found = []
    for leaf, ((which, *path), value) in enumerate(jax.tree.leaves_with_path((env, policy))):
        owner, name = (env, policy)[which.idx], jax.tree_util.keystr(tuple(path[:1])).lstrip(".")
        if is_real(value) and not _allowed(owner, path).whole:
            found.append(Parameter(leaf, OWNERS[which.idx], name, _allowed(owner, path)))
    return found


def chosen_parameters(
    env: Any, policy: Any, owner: str, names: Iterable[str] | None
) -> list[Parameter]:
    if owner not in OWNERS:
        raise ValueError(f"wrt is {owner!r}, but must be one of {OWNERS}")
    offered = [p for p in real_parameters(env, policy) if p.owner == owner]
    kind = type(env if owner == "env" else policy).__name__
    if not offered:
        raise ValueError(f"{kind} has no real parameter to vary: give one a value such as 1.0")
    known = list(dict.fromkeys(p.name for p in offered))
    names = known if names is None else [names] if isinstance(names, str) else list(names)
    if not names or set(names) - set(known):
        raise ValueError(f"parameters is {names}, but must name some of {kind}'s {known}")
    return [p for p in offered if p.name in names]


def values_of(pair: Any, parameters: Sequence[Parameter]) -> list[Any]:
    leaves = jax.tree.leaves(pair)
    return [leaves[p.leaf] for p in parameters]


def with_values(pair: Any, parameters: Sequence[Parameter], values: Sequence[Any]) -> Any:
    """A copy of (env, policy) with new values, which are not checked."""
    leaves, tree = jax.tree.flatten(pair)
    for parameter, value in zip(parameters, values, strict=True):
        is_plain = isinstance(value, np.ndarray | np.generic) and value.ndim == 0
        leaves[parameter.leaf] = float(value) if is_plain else value
    return jax.tree.unflatten(tree, leaves)


def filled_in(env: Any, policy: Any, horizon: int) -> Any:
    """The policy with the defaults that depend on the problem turned into numbers."""
    return make_game(env, policy, horizon).policy


def to_unbounded(value: Any, allowed: Range) -> np.ndarray:
    """A value on the edge of its range is moved a little inside, from where it can move at all."""
    value, (low, high, *_) = np.asarray(value, np.float64), allowed
    if low == -math.inf:
        return value
    if high - low > 1e6:
        return np.log(np.where(value > low, value - low, 0.01))
    share = (value - low) / (high - low)
    share = np.where(share <= 0, 0.01, np.where(share >= 1, 0.99, share))
    return np.log(share / (1 - share))


def from_unbounded(free: Any, allowed: Range) -> tuple[np.ndarray, np.ndarray]:
    """The value, and its derivative in `free`."""
    free, (low, high, *_) = np.asarray(free, np.float64), allowed
    if low == -math.inf:
        return free, np.ones_like(free)
    growth = np.exp(np.clip(free, -15, 15))
    if high - low > 1e6:
        return np.minimum(low + growth, high), growth
    return low + (high - low) * growth / (1 + growth), (high - low) * growth / (1 + growth) ** 2
