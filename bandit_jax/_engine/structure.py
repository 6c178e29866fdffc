"""A game split into the numbers that a program takes and the structure that it is compiled for."""

import dataclasses
import hashlib
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from bandit_jax._engine.game import Game
from bandit_jax._xla.batching import map_runs
from bandit_jax.random.bits import Words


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


def split(game: Any) -> tuple[Structure, list[Any]]:
    leaves, tree = jax.tree.flatten(game)
    leaves = Game.in_float32(leaves)
    slots = tuple(_Number(x.shape, x.dtype) if eqx.is_array(x) else x for x in leaves)
    return Structure(tree, slots), [leaf for leaf in leaves if eqx.is_array(leaf)]


def fingerprint(structure: Structure) -> str:
    """A hash of what the game computes, traced afresh, so that it sees any edit to users' code."""

    def one_round(numbers: list[Any], key: Words, t: jax.Array) -> Any:
        game = structure.build(numbers)
        first = game.start(key)
        run = jax.lax.fori_loop(1, t, lambda t, run: game.step(run, t), first)
        return game.regret(run), game.fault(run), game.totals(run)

    word = jax.ShapeDtypeStruct((), jnp.uint32)
    lowered = jax.jit(one_round, keep_unused=True).lower(
        structure.shapes, (word, word), np.int32(1)
    )
    text = lowered.as_text()
    if "python_cpu_callback" in text or "python_gpu_callback" in text:
        text += uuid.uuid4().hex  # the code behind a callback is invisible
    return hashlib.sha256(text.encode()).hexdigest()


def holds_user_code(part: Any) -> bool:
    """Users' code can read globals that change, so its structure does not identify its program."""
    if isinstance(part, tuple | list):
        return any(map(holds_user_code, part))
    if dataclasses.is_dataclass(part) and type(part).__module__.startswith("bandit_jax."):
        return any(holds_user_code(getattr(part, f.name)) for f in dataclasses.fields(part))
    return not (part is None or isinstance(part, str) or eqx.is_array_like(part))


class Lanes(NamedTuple):
    """A batch of runs. Where `varies` is set, a number has a last axis with one entry a run."""

    structure: Structure
    varies: tuple[bool, ...]
    numbers: Sequence[Any]
    keys: Words

    @classmethod
    def of(cls, structure: Structure, varies: Any, numbers: Any, keys: Words) -> "Lanes":
        """From numbers that have their runs on the first axis."""
        pairs = zip(numbers, varies, strict=True)
        return cls(structure, varies, [jnp.moveaxis(x, 0, -1) if v else x for x, v in pairs], keys)

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.keys[0])

    def map(self, function: Callable[..., Any], *args: Any) -> Any:
        """`function(game, key, *args)` for every run, with runs on the last axis in and out."""

        def one_run(own: dict[int, Any], *rest: Any) -> Any:
            numbers = [own.get(i, shared) for i, shared in enumerate(self.numbers)]
            return function(self.structure.build(numbers), *rest)

        varying = {i: number for i, number in enumerate(self.numbers) if self.varies[i]}
        return map_runs(one_run, varying, self.keys, *args)

    def subset(self, runs: jax.Array) -> "Lanes":
        pairs = zip(self.numbers, self.varies, strict=True)
        numbers = [x[..., runs] if varies else x for x, varies in pairs]
        return self._replace(numbers=numbers, keys=(self.keys[0][runs], self.keys[1][runs]))
