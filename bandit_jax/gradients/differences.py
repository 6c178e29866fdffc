"""Slopes between two nearby values, on the same runs."""

import dataclasses
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from bandit_jax.gradients.parameters import OWNERS, Parameter, values_of, with_values
from bandit_jax.multiplay.environments import ClickModel

_SIZE_OF_ZERO = 0.1
_HALVINGS = (1, 2, 3)


class Span(NamedTuple):
    """The pairs (env, policy) in which one entry of `parameter` takes each of the values `ends`.

    `bias` is the share of the slope by which smoothing might change it, were regret to bend on the
    scale of the value's distance from 0, or from the top of its range.
    """

    parameter: Parameter
    ends: list[float]
    pairs: list[Any]
    bias: float


def _is_rejected(owner: Any) -> bool:
    """Whether its own constructor refuses its numbers, which may limit one another."""
    try:
        dataclasses.replace(owner)
    except ValueError:
        return True
    except TypeError:  # it is not built from its fields
        pass
    return False


def _best_slate(env: Any) -> list[int] | None:
    return np.asarray(env.best_slate()).tolist() if isinstance(env, ClickModel) else None


def _span(pair: Any, parameter: Parameter, index: tuple[int, ...], share: float) -> Span:
    """± `share` of the entry's value, or as much of that as is valid.

    Near the top of a range, as with a decay of 0.999, it goes only half of the way there.
    """
    value = np.array(values_of(pair, [parameter])[0], np.float64)
    side, (low, high, *_) = OWNERS.index(parameter.owner), parameter.allowed
    centre = float(value[index])
    size, room = abs(centre) or _SIZE_OF_ZERO, high - centre or np.inf
    step = min(share * size, room / 2)
    wanted = [centre - step, centre + step]
    ends, pairs = np.clip(wanted, low, high).tolist(), []
    for which, end in enumerate(ends):
        value[index] = end
        pairs.append(with_values(pair, [parameter], [value.copy()]))
        if _is_rejected(pairs[-1][side]) and not _is_rejected(pair[side]):
            ends[which], pairs[-1] = centre, pair
    if ends[0] == ends[1]:
        raise ValueError(
            f"{parameter.name} cannot move alone from {centre:g} and stay valid: "
            "leave it out with parameters=, or use a smaller smoothing"
        )
    share = step / min(size, room)
    return Span(parameter, ends, pairs, share**2 if ends == wanted else share)


def spans(pair: Any, parameter: Parameter, smoothing: float) -> Iterator[Span]:
    """One for each entry. Regret has a kink where the best slate changes, so a span is halved a
    few times if that keeps the kink out of it."""
    best = _best_slate(pair[0]) if parameter.owner == "env" else None
    for index in np.ndindex(np.shape(values_of(pair, [parameter])[0])):
        widest = _span(pair, parameter, index, smoothing)
        narrower = (_span(pair, parameter, index, smoothing / 2**n) for n in _HALVINGS)
        for span in chain([widest], narrower):
            if best is None or all(_best_slate(env) == best for env, _ in span.pairs):
                yield span
                break
        else:
            yield widest
