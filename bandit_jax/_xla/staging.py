"""A long function of scalars, cut into stages that XLA's kernel emitter keeps in one piece each.

The emitter cuts a computation of over 2,000 operations into functions of one result, and each of
those works out again whatever it shares with the others: seven times the work for 16 arms. A
stage here is the combining function of a window that holds one element, which gives many results
from one call.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal
from jaxtyping import Array

_OPERATIONS = 1600  # the arguments and constants of a stage count towards the limit too


def _variables(atoms: Any) -> dict[Any, None]:
    return dict.fromkeys(atom for atom in atoms if not isinstance(atom, Literal))


def _read(atom: Any, known: dict[Any, Any]) -> Any:
    return atom.val if isinstance(atom, Literal) else known[atom]


def _depth_first(jaxpr: Any) -> list[Any]:
    """The equations arm by arm, not operation by operation, so that few values cross stages."""
    makers = {var: equation for equation in jaxpr.eqns for var in equation.outvars}
    ordered, waiting = [], list(_variables(jaxpr.outvars))[::-1]
    while waiting:
        if (equation := makers.get(waiting[-1])) is None:
            waiting.pop()
        elif missing := [var for var in _variables(equation.invars) if var in makers]:
            waiting.append(missing[0])
        else:
            ordered.append(equation)
            for var in equation.outvars:
                del makers[var]
    return ordered


def _stage(
    equations: Sequence[Any], known: dict[Any, Array], wanted: list[Any]
) -> dict[Any, Array]:
    """A window's results have the types of its operands, so each takes an operand's place."""
    given = [var for var in _variables(v for e in equations for v in e.invars) if var in known]
    operands, free = [known[var] for var in given], defaultdict(list)
    for place, var in enumerate(given):
        free[var.aval.dtype].append(place)
    places = {}
    for var in wanted:
        if not free[var.aval.dtype]:
            free[var.aval.dtype].append(len(operands))
            operands.append(jnp.zeros(1, var.aval.dtype))
        places[free[var.aval.dtype].pop()] = var

    def combine(_: Sequence[Array], element: Sequence[Array]) -> list[Array]:
        own = dict(zip(given, element, strict=False))
        for equation in equations:
            primitive, values = equation.primitive, (_read(v, own) for v in equation.invars)
            out = primitive.bind(*values, **primitive.get_bind_params(equation.params))
            own.update(
                zip(equation.outvars, out if primitive.multiple_results else [out], strict=True)
            )
        return [own[places[i]] if i in places else x for i, x in enumerate(element)]

    # The element comes last, after padding: XLA would drop a window of size 1.
    blank = [np.zeros((), x.dtype) for x in operands]
    results = lax.reduce_window(operands, blank, combine, (2,), (1,), [(1, 0)])
    return {var: results[place] for place, var in places.items()}


def in_stages(function: Callable[..., list[Array]], *scalars: Array) -> list[Array]:
    """`function(*scalars)`, for a function that captures nothing."""
    jaxpr = jax.make_jaxpr(function)(*scalars).jaxpr
    equations = _depth_first(jaxpr)
    known = {var: x[None] for var, x in zip(jaxpr.invars, scalars, strict=True)}
    for first in range(0, len(equations), _OPERATIONS):
        own, later = equations[first : first + _OPERATIONS], equations[first + _OPERATIONS :]
        live = _variables([*jaxpr.outvars, *(var for e in later for var in e.invars)])
        known |= _stage(own, known, [var for e in own for var in e.outvars if var in live])
    return [jnp.reshape(_read(atom, known), ()) for atom in jaxpr.outvars]
