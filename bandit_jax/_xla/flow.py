"""Which of its arguments a function reads, and which parts of its state it rewrites."""

from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import PyTree

from bandit_jax._xla.tracing import needed


def _passed_through(jaxpr: Any) -> list[int | None]:
    """For each output, the place of the input that it is, unchanged, or None."""
    places = {id(var): place for place, var in enumerate(jaxpr.invars)}
    for equation in jaxpr.eqns:
        if equation.primitive.name == "jit":
            inner = _passed_through(equation.params["jaxpr"].jaxpr)
            for var, place in zip(equation.outvars, inner, strict=True):
                if place is not None and id(equation.invars[place]) in places:
                    places[id(var)] = places[id(equation.invars[place])]
    return [places.get(id(var)) for var in jaxpr.outvars]


def flow(function: Callable[..., PyTree], state: PyTree, *others: PyTree) -> tuple[PyTree, PyTree]:
    """For a `function` that returns a new `state`: a mask of the leaves that it rewrites, and a
    mask of the leaves of all its arguments that those are computed from."""
    jaxpr = jax.make_jaxpr(lambda *args: function(*args))(state, *others).jaxpr
    tree = jax.tree.structure(state)
    if len(jaxpr.outvars) != tree.num_leaves:
        raise ValueError("its state changed structure in a round")
    written = [source != place for place, source in enumerate(_passed_through(jaxpr))]
    live = needed(jaxpr, [var for var, new in zip(jaxpr.outvars, written, strict=True) if new])[1]
    read = [id(var) in live for var in jaxpr.invars]
    return tree.unflatten(written), jax.tree.structure((state, *others)).unflatten(read)
