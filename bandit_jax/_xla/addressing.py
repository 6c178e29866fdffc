"""Indexing by traced numbers, on arrays held entry by entry: every place is tried in turn."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import and_
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from bandit_jax._xla.entries import Entries, boxed, each, scalar

_MODES = lax.GatherScatterMode
_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "scatter": lambda _, new: new,
    "scatter-add": lax.add,
    "scatter-max": lax.max,
    "scatter-min": lax.min,
    "scatter-mul": lax.mul,
    "scatter-sub": lax.sub,
}


def _window(x: Entries, starts: dict[int, Any], sizes: Sequence[int]) -> Entries:
    """A start that is out of range counts as the nearest one in range, and a missing one as 0."""
    for axis, size in enumerate(sizes):
        chosen = x.take(range(size), axis)
        for start in range(1, x.shape[axis] - size + 1 if axis in starts else 0):
            there = x.take(range(start, start + size), axis)
            chosen = each(partial(lax.select, starts[axis] >= start), there, chosen)
        x = chosen
    return x


def _updated(x: Entries, window: Entries, starts: dict[int, Any], combine: Any) -> Entries:
    """A window that is out of range is dropped."""
    x = x.copy()
    for place in np.ndindex(*(x.shape[axis] - window.shape[axis] + 1 for axis in starts)):
        corner = dict(zip(starts, place, strict=True))
        hit = reduce(and_, (starts[axis] == corner[axis] for axis in starts), True)
        first = [corner.get(axis, 0) for axis in range(x.ndim)]
        region: Any = (*map(slice, first, np.add(first, window.shape).astype(int)), ...)
        x[region] = each(partial(lax.select, hit), each(combine, x[region], window), x[region])
    return x


def _clipped(starts: dict[int, Any], x: Entries, sizes: Sequence[int]) -> dict[int, Any]:
    return {axis: jnp.clip(at, 0, x.shape[axis] - sizes[axis]) for axis, at in starts.items()}


def _starts(axes: Sequence[int], indices: Any) -> dict[int, Any]:
    return {axis: jnp.int32(index) for axis, index in zip(axes, indices, strict=True)}


def _dynamic_slice(x: Entries, *indices: Entries, slice_sizes: Sequence[int]) -> Entries:
    return _window(x, _starts(range(x.ndim), (i.item() for i in indices)), slice_sizes)


def _dynamic_update_slice(x: Entries, window: Entries, *indices: Entries) -> Entries:
    starts = _starts(range(x.ndim), (i.item() for i in indices))
    return _updated(x, window, _clipped(starts, x, window.shape), _COMBINE["scatter"])


def _gather(x: Entries, indices: Entries, dimension_numbers: Any, **params: Any) -> Entries:
    dims, sizes, windows = dimension_numbers, params["slice_sizes"], []
    for batch in np.ndindex(indices.shape[:-1]):
        own, starts = x, _starts(dims.start_index_map, indices[batch])
        for axis, i in zip(
            dims.operand_batching_dims, dims.start_indices_batching_dims, strict=True
        ):
            own = own.take([batch[i]], axis)
        window = _window(own, starts, sizes)
        if params["mode"] == _MODES.FILL_OR_DROP:
            inside = (at == starts[axis] for axis, at in _clipped(starts, x, sizes).items())
            choose = partial(jnp.where, reduce(and_, inside, True))
            filler = scalar(np.array(params["fill_value"], jnp.result_type(x.flat[0])))
            window = each(choose, window, filler)
        windows.append(window.squeeze((*dims.collapsed_slice_dims, *dims.operand_batching_dims)))
    out = boxed([e for w in windows for e in w.flat], (*indices.shape[:-1], *windows[0].shape))
    return np.moveaxis(out, range(indices.ndim - 1, out.ndim), dims.offset_dims)


def _scatter(
    combine: Any, x: Entries, indices: Entries, updates: Entries, **params: Any
) -> Entries:
    dims = params["dimension_numbers"]
    updates = np.moveaxis(updates, dims.update_window_dims, range(indices.ndim - 1, updates.ndim))
    for batch in np.ndindex(indices.shape[:-1]):
        window = np.expand_dims(updates[(*batch, ...)], tuple(dims.inserted_window_dims))
        starts = _starts(dims.scatter_dims_to_operand_dims, indices[batch])
        if params["mode"] == _MODES.CLIP:
            starts = _clipped(starts, x, window.shape)
        x = _updated(x, window, starts, combine)
    return x


_READS: dict[str, Callable[..., Entries]] = {"dynamic_slice": _dynamic_slice, "gather": _gather}


def addressing_rule(equation: Any) -> tuple[Callable[..., Entries], int] | None:
    """The equation as a function of its operands' entries, and about how many it computes."""
    name, params = equation.primitive.name, equation.params
    sizes = [var.aval.size for var in equation.invars]
    if name in _READS:
        return partial(_READS[name], **params), sizes[0] * equation.outvars[0].aval.size
    if name == "dynamic_update_slice":
        return _dynamic_update_slice, sizes[0] * sizes[1]
    if name in _COMBINE and not params["dimension_numbers"].operand_batching_dims:
        is_plain = name != "scatter" or params["update_jaxpr"] is None  # `.at[].apply` is not
        rule = partial(_scatter, _COMBINE[name], **params)
        return (rule, 3 * sizes[0] * sizes[2]) if is_plain else None
    return None
