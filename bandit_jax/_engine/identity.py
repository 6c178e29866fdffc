"""One name for what a game computes. It keys both its compiled program and its stored runs."""

import dataclasses
import hashlib
import sys
import types
import uuid
from functools import cache, lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bandit_jax._engine.live_code import LiveCode, is_ours
from bandit_jax._engine.structure import Structure
from bandit_jax._xla.plain import is_plain
from bandit_jax._xla.tracing import Traced
from bandit_jax.random.bits import Words

# Everything that a simulated number passes through.
_SIMULATING = ("_xla", "_support", "random", "ops", "protocols", "_engine", "multiplay", "infinite")
_KEEPING = ("experiment", "results.statistics")
_COPIES_OF_STATE = 3  # the old, the new, and one that XLA may make between them


class Identity(NamedTuple):
    """`name` covers the game's code and shapes, and not its numbers.

    `built_in` says that no user's code is involved. `run_bytes` is what one run needs to play.
    """

    name: str
    built_in: bool
    run_bytes: int


class _NotBuiltIn(Exception):
    """Users' code can read globals that change, so only a fresh trace identifies it."""


def _built_in_name(definition: Any) -> str:
    module, name = definition.__module__, definition.__qualname__
    # A class that a reload has replaced is no longer the one that the package's hash describes.
    if not is_ours(module) or getattr(sys.modules[module], name, None) is not definition:
        raise _NotBuiltIn
    return f"{module}.{name}"


def _outline(part: Any) -> str:
    if isinstance(part, type | types.FunctionType):
        return _built_in_name(part)
    if dataclasses.is_dataclass(part):
        fields = [getattr(part, field.name) for field in dataclasses.fields(part)]
        return _built_in_name(type(part)) + _outline(fields)
    if isinstance(part, tuple | list):
        kind = _built_in_name(type(part)) if type(part) not in (tuple, list) else ""
        return f"{kind}({','.join(map(_outline, part))})"
    if part is None or isinstance(part, str | int | float | jax.ShapeDtypeStruct | np.generic):
        return repr(part)
    raise _NotBuiltIn


def traced(structure: Structure, method: str = "rehearse") -> Traced:
    """One method of the game, for any numbers and key. This raises if the game cannot be played."""
    word = jax.ShapeDtypeStruct((), jnp.uint32)

    def call(numbers: list[Any], key: Words) -> Any:
        return getattr(structure.build(numbers), method)(key)

    return Traced.of(call, structure.shapes, (word, word))


def _run_bytes(program: Traced) -> int:
    return _COPIES_OF_STATE * program.largest_bytes + program.output_bytes


def _named(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@lru_cache(1024)
def _built_in(structure: Structure, context: str) -> Identity:
    name = _named(context, _outline(structure.build(structure.shapes)))
    return Identity(name, True, _run_bytes(traced(structure, "start")))


@cache
def _live_code(*parts: str) -> LiveCode:
    return LiveCode(parts)


class Identifier:
    """Identifies games by the package's code as it stands now. Make a new one for each call."""

    def __init__(self) -> None:
        self.identify = cache(self._identify)
        self._code = cache(self._refreshed)

    def _refreshed(self, *parts: str) -> LiveCode:
        _live_code(*parts).refresh()
        return _live_code(*parts)

    def _context(self, structure: Structure) -> tuple[str, bool]:
        """A name for the package's code and JAX's settings, and whether that code is all ours."""
        codes = [self._code(*_SIMULATING, *_KEEPING)]
        kind = type(structure.build(structure.shapes))
        if is_ours(kind.__module__) and (home := kind.__module__.split(".")[1]) not in _SIMULATING:
            codes.append(self._code(home))
        settings = (
            jax.__version__,
            jax.enable_x64.value,
            jax.threefry_partitionable.value,
            is_plain(),
        )
        context = _named([code.digest for code in codes], settings)
        return context, not any(code.reading.foreign for code in codes)

    def built_in(self, structure: Structure) -> Identity | None:
        """The identity of a game with no user's code in it, which needs no fresh trace."""
        context, unpatched = self._context(structure)
        try:
            _outline(structure.build(structure.shapes))
        except _NotBuiltIn:
            return None
        return _built_in(structure, context) if unpatched else None

    def _identify(self, structure: Structure) -> Identity:
        if identity := self.built_in(structure):
            return identity
        context, kind = self._context(structure)[0], type(structure.build(structure.shapes))
        text = (rehearsal := traced(structure)).text()
        if "python_cpu_callback" in text or "python_gpu_callback" in text:
            text += uuid.uuid4().hex  # the code behind a callback is invisible
        return Identity(_named(context, kind.__qualname__, text), False, _run_bytes(rehearsal))
