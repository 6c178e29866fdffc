"""The real numbers in an environment and a policy, by name and range."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from bandit_jax._engine.joining import make_game
from bandit_jax._support.checks import PROBABILITY, Range
from bandit_jax.multiplay.environments import ClickModel

OWNERS = ("env", "policy")
_FAR = 1e6  # a limit beyond this is only there for the sake of float32


class Parameter(NamedTuple):
    """Leaf `leaf` of the pair (env, policy). `name` joins the fields that lead to it with dots."""

    leaf: int
    owner: str
    name: str
    allowed: Range

    @property
    def has_range(self) -> bool:
        return self.allowed != Range()

    @property
    def can_be_on_edge(self) -> bool:
        return any(map(self.allowed.holds, self.allowed[:2]))

    def is_on_edge(self, value: Any) -> Any:
        return (value == self.allowed.low) | (value == self.allowed.high)


def is_real(leaf: Any) -> bool:
    return isinstance(leaf, float) or eqx.is_inexact_array(leaf)


def _described(node: Any, path: Sequence[Any]) -> tuple[str, Range]:
    """The name and the range of the leaf that `path` leads to."""
    names, allowed = [], Range()
    for step in path:
        if isinstance(name := getattr(step, "name", getattr(step, "key", None)), str):
            if isinstance(node, ClickModel) and step is path[-1]:
                allowed = node.mean_range if name == "means" else PROBABILITY
            names.append(name)
            fields = dataclasses.fields(node) if dataclasses.is_dataclass(node) else ()
            allowed = next(
                (f.metadata.get("range", allowed) for f in fields if f.name == name), allowed
            )
        children = jax.tree.leaves_with_path(node, lambda x, parent=node: x is not parent)
        node = next(child for (key,), child in children if key == step)
    return ".".join(names) or jax.tree_util.keystr(tuple(path[:1])), allowed


def real_parameters(env: Any, policy: Any) -> list[Parameter]:
    found = []
    for leaf, ((which, *path), value) in enumerate(jax.tree.leaves_with_path((env, policy))):
        if is_real(value):
            described = _described((env, policy)[which.idx], path)
            found.append(Parameter(leaf, OWNERS[which.idx], *described))
    return [parameter for parameter in found if not parameter.allowed.whole]


def chosen_parameters(
    env: Any, policy: Any, owner: str, names: Iterable[str] | None
) -> list[Parameter]:
    """A name picks every parameter that has it among its fields."""
    if owner not in OWNERS:
        raise ValueError(f"wrt is {owner!r}, but must be one of {OWNERS}")
    offered = [p for p in real_parameters(env, policy) if p.owner == owner]
    kind = type(env if owner == "env" else policy).__name__
    if not offered:
        raise ValueError(f"{kind} has no real parameter to vary: give one a value such as 1.0")
    known = list(dict.fromkeys(p.name for p in offered))
    names = known if names is None else [names] if isinstance(names, str) else list(names)
    picked = [
        [
            p
            for p in offered
            if p.name == name or (name not in known and f".{name}." in f".{p.name}.")
        ]
        for name in names
    ]
    if not (picked and all(picked)):
        raise ValueError(f"parameters is {names}, but must name some of {kind}'s {known}")
    return [p for p in offered if any(p in some for some in picked)]


def by_name(parameters: Iterable[Parameter]) -> dict[str, list[Parameter]]:
    """A name may cover several leaves, as a prior's two numbers."""
    named: dict[str, list[Parameter]] = {}
    for parameter in parameters:
        named.setdefault(parameter.name, []).append(parameter)
    return named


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
    if low < -_FAR:
        return value
    if high - low > _FAR:
        return np.log(np.where(value > low, value - low, 0.01))
    share = (value - low) / (high - low)
    share = np.where(share <= 0, 0.01, np.where(share >= 1, 0.99, share))
    return np.log(share / (1 - share))


def from_unbounded(free: Any, allowed: Range) -> tuple[np.ndarray, np.ndarray]:
    """The value, and its derivative in `free`."""
    free, (low, high, *_) = np.asarray(free, np.float64), allowed
    if low < -_FAR:
        return np.clip(free, low, high), np.ones_like(free)
    growth = np.exp(np.clip(free, -15, 15))
    if high - low > _FAR:
        return np.minimum(low + growth, high), growth
    return low + (high - low) * growth / (1 + growth), (high - low) * growth / (1 + growth) ** 2
