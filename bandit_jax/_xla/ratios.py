"""Division under which equal ratios tie on a GPU too.

XLA's float32 division there can be two units off in the last place, so that 1/3 and 3/9 differ.
A policy that ranks sample means would then prefer one of two arms that it should choose between at
random.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal
from jaxtyping import Array, Float


def corrected(
    quotient: Float[Array, "..."], a: Float[Array, "..."], b: Float[Array, "..."]
) -> Float[Array, "..."]:
    """`a / b` rounded to nearest, from a close `quotient`: a fused multiply-add finds its error."""
    error = lax.stop_gradient((a - quotient * b) / b)
    return jnp.where(jnp.isfinite(error) & (error != 0), quotient + error, quotient)


def _replay(closed: Any, inputs: Sequence[Any]) -> list[Any]:
    """The samplers and other functions with rules of their own are left as they are."""
    jaxpr = closed.jaxpr
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*closed.consts, *inputs), strict=True))

    def read(var: Any) -> Any:
        return var.val if isinstance(var, Literal) else known[var]

    for equation in jaxpr.eqns:
        values, primitive = list(map(read, equation.invars)), equation.primitive
        if primitive.name == "jit":
            results = _replay(equation.params["jaxpr"], values)
        else:
            out = primitive.bind(*values, **primitive.get_bind_params(equation.params))
            if primitive.name == "div" and out.dtype == jnp.float32:
                out = corrected(out, *values)
            results = out if primitive.multiple_results else [out]
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def with_exact_ratios(function: Callable[..., Any]) -> Callable[..., Any]:
    def exact(*args: Any) -> Any:
        closed, shapes = jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*args)
        return jax.tree.structure(shapes).unflatten(_replay(closed, jax.tree.leaves(args)))

    return exact
