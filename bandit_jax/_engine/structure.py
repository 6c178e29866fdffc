"""A game split into the numbers that a program takes and the structure that it is compiled for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PyTree

from bandit_jax._xla.tracing import is_traced


class Structure(NamedTuple):
    """Each of `slots` is a number's shape and type, or a leaf that is not a number."""

    tree: Any
    slots: tuple[Any, ...]

    @property
    def shapes(self) -> list[jax.ShapeDtypeStruct]:
        return [jax.ShapeDtypeStruct(*slot) for slot in self.slots if isinstance(slot, _Number)]

    def build(self, numbers: Sequence[Any]) -> Any:
        supply = iter(numbers)
        leaves = [next(supply) if isinstance(slot, _Number) else slot for slot in self.slots]
        return jax.tree.unflatten(self.tree, leaves)


class _Number(NamedTuple):
    shape: tuple[int, ...]
    dtype: Any


def in_float32(tree: PyTree) -> PyTree:
    """Numbers as float32 and int32 arrays, so that their Python types never cause a compile."""

    def narrow(leaf: Any) -> Any:
        if not eqx.is_array_like(leaf):
            return leaf
        array = leaf if is_traced(leaf) else np.asarray(leaf)
        return array.astype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, array.dtype))

    return jax.tree.map(narrow, tree)


def split(game: Any) -> tuple[Structure, list[Any]]:
    leaves, tree = jax.tree.flatten(game)
    leaves = in_float32(leaves)
    slots = tuple(_Number(x.shape, x.dtype) if eqx.is_array(x) else x for x in leaves)
    return Structure(tree, slots), [leaf for leaf in leaves if eqx.is_array(leaf)]
