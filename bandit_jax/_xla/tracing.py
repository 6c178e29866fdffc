"""Telling traced values from known ones."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax


def is_traced(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


@contextlib.contextmanager
def eager_float64() -> Iterator[None]:
    """JAX computes known values at once and in float64, even inside a trace."""
    with jax.enable_x64(), jax.core.eval_context():
        yield


def needed(jaxpr: Any, outputs: Any = None) -> tuple[list[Any], set[int]]:
    """The equations that the outputs depend on, and the ids of the values that those read."""
    kept, live = [], set(map(id, jaxpr.outvars if outputs is None else outputs))
    for equation in reversed(jaxpr.eqns):
        if equation.effects or not live.isdisjoint(map(id, equation.outvars)):
            kept.append(equation)
            live.update(map(id, equation.invars))
    return kept[::-1], live


def reads(function: Callable[[Any], Any], argument: Any) -> bool:
    """Whether any output of `function` is computed from `argument`."""
    jaxpr = jax.make_jaxpr(lambda x: function(x))(argument).jaxpr
    return not needed(jaxpr)[1].isdisjoint(map(id, jaxpr.invars))


def program_text(function: Callable[..., Any], *args: Any) -> str:
    """What `function` computes, traced afresh, with every constant that it captures."""
    closed = jax.make_jaxpr(lambda *args: function(*args))(*args)
    known = [x for x in closed.consts if not is_traced(x)]
    captured = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in closed.consts if is_traced(x)]

    def replay(captured: list[Any], leaves: list[Any]) -> Any:
        consts = {True: iter(captured), False: iter(known)}
        values = [next(consts[is_traced(x)]) for x in closed.consts]
        return jax.core.eval_jaxpr(closed.jaxpr, values, *leaves)

    forms = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in closed.in_avals]
    return jax.jit(replay, keep_unused=True).lower(captured, forms).as_text()
