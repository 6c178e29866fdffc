"""`jax.vmap` with the runs kept on the last axis throughout.

Plain `vmap` moves the batch axis to the front whenever operands differ in shape, and XLA then
stores arrays with the few arms innermost, where nothing vectorises. Here a function is traced for
one run and replayed one operation at a time. An operation with no rule below goes through
`jax.vmap`, so the rules affect speed only.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Literal

_ELEMENTWISE = {
    *("abs", "add", "and", "convert_element_type", "div", "eq", "exp", "floor", "ge", "gt"),
    *("integer_pow", "le", "log", "logistic", "lt", "max", "min", "mul", "ne", "neg", "not", "or"),
    *("pow", "rem", "round", "rsqrt", "select_n", "shift_left", "shift_right_arithmetic"),
    *("shift_right_logical", "sign", "sqrt", "square", "stop_gradient", "sub", "xor"),
}
_COSTLY = {"div", "exp", "log", "rsqrt", "sqrt"}  # XLA stores these to share them
# These count axes from the front, so a trailing one changes nothing.
_ALONG_AXES = {
    *("concatenate", "reduce_and", "reduce_max", "reduce_min", "reduce_or", "reduce_sum", "rev"),
    *("split", "squeeze", "stack", "stored", "unstack"),
}


class _Value(NamedTuple):
    array: Any
    batched: bool
    in_memory: bool = True

    def loaded(self) -> "_Value":
        """JAX 0.10 runs a kernel ten times slower if it broadcasts nothing, so add a hidden 0."""
        if not (self.batched and self.in_memory and jax.__version_info__ < (0, 11)):
            return self
        if self.array.dtype == bool or jnp.issubdtype(self.array.dtype, jax.dtypes.extended):
            return self
        zero = lax.optimization_barrier(lax.full_like(self.array, -0.0, shape=()))
        return _Value(lax.add(self.array, zero), True, False)

    def widened(self, shape: Sequence[int], count: int) -> jax.Array:
        axes = [*range(jnp.ndim(self.array) - self.batched), *[len(shape)] * self.batched]
        return lax.broadcast_in_dim(self.array, (*shape, count), axes)


def _batched(equation: Any, values: list[_Value], bind: Callable[..., Any], count: int) -> Any:
    name, params, first = equation.primitive.name, equation.params, values[0].array
    shape = equation.outvars[0].aval.shape if equation.outvars else ()
    if name in _ELEMENTWISE:
        stays = [not (v.batched or jnp.ndim(v.array) or name == "select_n") for v in values]
        return bind(
            *(v.array if s else v.widened(shape, count) for v, s in zip(values, stays, strict=True))
        )
    if name in _ALONG_AXES:
        pairs = zip(values, equation.invars, strict=True)
        return bind(*(value.widened(var.aval.shape, count) for value, var in pairs))
    if name == "broadcast_in_dim":
        axes = (*params["broadcast_dimensions"], len(shape))
        return lax.broadcast_in_dim(first, (*shape, count), axes)
    if name == "reshape" and params["dimensions"] is None:
        return first.reshape(*shape, count)
    if name == "transpose":
        return first.transpose(*params["permutation"], len(shape))
    # A slice at one place in all runs: `vmap` would gather or scatter, and transpose the array.
    if name == "dynamic_slice" and not any(value.batched for value in values[1:]):
        starts = [value.array for value in values[1:]]
        return lax.dynamic_slice(first, [*starts, 0 * starts[0]], (*shape, count))
    if name == "dynamic_update_slice" and not any(value.batched for value in values[2:]):
        pairs, starts = zip(values, equation.invars, strict=True), [v.array for v in values[2:]]
        whole, part = (value.widened(var.aval.shape, count) for value, var in list(pairs)[:2])
        return lax.dynamic_update_slice(whole, part, [*starts, 0 * starts[0]])
    in_axes = [-1 if value.batched else None for value in values]
    return jax.vmap(bind, in_axes, -1)(*(value.array for value in values))


def _replay(closed: Any, inputs: Sequence[_Value], count: int) -> list[_Value]:
    jaxpr = closed.jaxpr
    known = {var: _Value(x, False) for var, x in zip(jaxpr.constvars, closed.consts, strict=True)}
    known.update(zip(jaxpr.invars, inputs, strict=True))

    def read(var: Any) -> _Value:
        return _Value(var.val, False) if isinstance(var, Literal) else known[var]

    for equation in jaxpr.eqns:
        values, primitive = list(map(read, equation.invars)), equation.primitive
        batched = any(value.batched for value in values)
        if batched and primitive.name == "jit":
            results = _replay(equation.params["jaxpr"], values, count)
        else:
            bind = partial(primitive.bind, **primitive.get_bind_params(equation.params))
            if primitive.name in _ELEMENTWISE:
                values = [value.loaded() for value in values]
            if batched:
                out = _batched(equation, values, bind, count)
            else:
                out = bind(*(value.array for value in values))
            in_memory = primitive.name in _COSTLY or primitive.name not in _ELEMENTWISE
            out = out if primitive.multiple_results else [out]
            results = [_Value(x, batched, in_memory) for x in out]
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def map_runs(function: Callable[..., Any], *args: Any) -> Any:
    """`jax.vmap(function, in_axes=-1, out_axes=-1)(*args)`."""
    leaves = jax.tree.leaves(args)
    count = leaves[0].shape[-1]
    one_run = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[:-1], x.dtype), args)
    closed, shapes = jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*one_run)
    results = _replay(closed, [_Value(leaf, True) for leaf in leaves], count)
    shapes, tree = jax.tree.flatten(shapes)
    return jax.tree.unflatten(
        tree, [r.widened(s.shape, count) for r, s in zip(results, shapes, strict=True)]
    )
