"""A game's measures: the tallies that they keep, and their values at a recorded round."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PyTree

from bandit_jax.protocols.steps import Accumulator, Measure

Tallies = dict[str, PyTree]


def _value(name: str, function: Callable[[Any], Any], step: Any) -> PyTree:
    try:
        return function(step)
    except Exception as error:
        error.add_note(f"Raised by the measure {name!r}.")
        raise


def _term(name: str, measure: Accumulator, step: Any) -> jax.Array:
    if (value := _value(name, measure.function, step)) is None:
        raise ValueError(f"the measure {name!r} read None: this environment does not give that")
    return jnp.asarray(value)


class Measures(eqx.Module):
    named: tuple[tuple[str, Measure], ...] = eqx.field(static=True, default=())

    def __bool__(self) -> bool:
        return bool(self.named)

    @property
    def accumulators(self) -> dict[str, Accumulator]:
        return {name: each for name, each in self.named if isinstance(each, Accumulator)}

    def start(self, example: Callable[[], Any]) -> Tallies:
        """`example` gives any step. It is traced for its shapes, and never run."""
        if not self.accumulators:
            return {}

        def terms() -> dict[str, jax.Array]:
            step = example()
            return {name: _term(name, each, step) for name, each in self.accumulators.items()}

        forms = jax.eval_shape(terms)
        return {name: each.start(forms[name].shape) for name, each in self.accumulators.items()}

    def add(self, tallies: Tallies, step: Any) -> Tallies:
        return {
            name: each.add(tallies[name], _term(name, each, step), step.t)
            for name, each in self.accumulators.items()
        }

    def read(self, tallies: Tallies, step: Any) -> dict[str, PyTree]:
        return {
            name: each.read(tallies[name])
            if isinstance(each, Accumulator)
            else _value(name, each, step)
            for name, each in self.named
        }
