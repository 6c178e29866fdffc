"""Division under which equal ratios tie on a GPU too.

XLA's float32 division there can be two units off in the last place, so that 1/3 and 3/9 differ.
A policy that ranks sample means would then prefer one of two arms that it should choose between at
random.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal
from jaxtyping import Array, Float

_IRRATIONAL = {"exp", "expm1", "log", "log1p", "logistic", "rsqrt", "sqrt"}
Number = Float[Array, "..."]


class _Value(NamedTuple):
    """What comes of a root or a logarithm ties only with its own copy, so needs no correction."""

    array: Any
    is_rational: bool = True


def _halves(x: Number) -> tuple[Number, Number]:
    """Of 12 bits each, so that their products are exact. A GPU's program has no multiply-add."""
    high = lax.bitcast_convert_type(lax.bitcast_convert_type(x, jnp.int32) & -(2**12), jnp.float32)
    return high, x - high


def corrected(quotient: Number, a: Number, b: Number) -> Number:
    """`a / b` rounded to nearest, from a `quotient` that is a few units off."""
    q, rest, b = (lax.stop_gradient(jnp.asarray(x, jnp.float32)) for x in (quotient, a, b))
    for part, other in product(_halves(q), _halves(b)):
        rest -= part * other
    error = rest / b
    return jnp.where(jnp.isfinite(error) & (error != 0), quotient + error, quotient)


def _replay(closed: Any, inputs: Sequence[_Value]) -> list[_Value]:
    """The samplers and other functions with rules of their own are left as they are."""
    jaxpr, given = closed.jaxpr, (*map(_Value, closed.consts), *inputs)
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), given, strict=True))

    def read(var: Any) -> _Value:
        return _Value(var.val) if isinstance(var, Literal) else known[var]

    for equation in jaxpr.eqns:
        values, primitive = list(map(read, equation.invars)), equation.primitive
        if primitive.name == "jit":
            results = _replay(equation.params["jaxpr"], values)
        else:
            arrays = [value.array for value in values]
            out = primitive.bind(*arrays, **primitive.get_bind_params(equation.params))
            is_rational = primitive.name not in _IRRATIONAL and all(v.is_rational for v in values)
            if primitive.name == "div" and is_rational and out.dtype == jnp.float32:
                out = corrected(out, *arrays)
            results = [
                _Value(x, is_rational) for x in (out if primitive.multiple_results else [out])
            ]
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def with_exact_ratios(function: Callable[..., Any]) -> Callable[..., Any]:
    def exact(*args: Any) -> Any:
        closed, shapes = jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*args)
        results = _replay(closed, list(map(_Value, jax.tree.leaves(args))))
        return jax.tree.unflatten(jax.tree.structure(shapes), [value.array for value in results])

    return exact
