"""A game's measures: the tallies that they keep, and their values at a recorded round."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PyTree

from bandit_jax._xla.tracing import reads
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

    def add_many(self, tallies: Tallies, step: Any, rounds: jax.Array) -> Tallies:
        """`add` for one or more `rounds` that end with `step`, and that all give its terms."""
        measures: dict[str, Any] = self.accumulators
        return {
            name: each.add_many(tallies[name], _term(name, each, step), step.t, rounds)
            for name, each in measures.items()
        }

    def fields_read(self, form: Any) -> dict[str, set[str]]:
        """For each measure, the fields that it computes from, of a step shaped as `form`."""

        def is_read(name: str, measure: Measure, field: str) -> bool:
            function = measure.function if isinstance(measure, Accumulator) else measure

            def with_field(value: PyTree) -> PyTree:
                step = jax.tree.map(jnp.zeros_like, form)
                return _value(name, function, step._replace(**{field: value}))

            return reads(with_field, getattr(form, field))

        return {
            name: {field for field in form._fields if is_read(name, each, field)}
            for name, each in self.named
        }

    def read(self, tallies: Tallies, step: Any) -> dict[str, PyTree]:
        return {
            name: each.read(tallies[name])
            if isinstance(each, Accumulator)
            else _value(name, each, step)
            for name, each in self.named
        }
