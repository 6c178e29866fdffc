"""Every resting arm's score, for rules whose scores are fixed while an arm rests.

Scores are listed by the arm's number, in pages, with each page's minimum beside them. So the best
arm is found from the minima and one page. Of equal scores, the earliest arm's is the best.

Most arms are left in a search, after one stretch. Only their scores are written, since the rest can
be worked out again. An arm left in any other way also gets a row, which is stamped with its run.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from bandit_jax._xla.barriers import stored
from bandit_jax._xla.lanewise import UNCHECKED
from bandit_jax.infinite.stretches import Held
from bandit_jax.ops import largest

_SMALLEST_PAGE = 64
_ABSENT = 0x7F800000  # the rank of infinity, which stands for an arm that is not at rest


class Ledger(NamedTuple):
    """`runner_up` is the smallest rank on the page of arm `leader`, but for that arm's own."""

    ranks: Int[Array, " arms"]
    minima: Int[Array, " pages"]
    rows: Int[Array, "arms fields"]
    stamp: Int[Array, ""]
    leader: Int[Array, ""]
    runner_up: Int[Array, ""]


class Entry(NamedTuple):
    """What one leap changes. The arms from `first` on get `ranks`, whose minima on the two pages
    that they may span are `lowest`, and `held` gets `rank`. `seen` arms have been pulled."""

    opens_run: Bool[Array, ""]
    first: Int[Array, ""]
    ranks: Int[Array, " window"]
    lowest: tuple[Int[Array, ""], Int[Array, ""]]
    held: Held
    rank: Int[Array, ""]
    recalls: Bool[Array, ""]
    seen: Int[Array, ""]


def _flipped(bits: Array) -> Array:
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def rank_of(score: Float[Array, "*n"], rests: Bool[Array, "*n"]) -> Int[Array, "*n"]:
    """Integers in the order of the scores: a CPU finds their minimum several at a time."""
    return stored(jnp.where(rests, _flipped(lax.bitcast_convert_type(score, jnp.int32)), _ABSENT))


def page_size(capacity: int) -> int:
    return max(_SMALLEST_PAGE, 1 << capacity.bit_length() // 2)


def lowest_by_page(
    ranks: Int[Array, " window"], first: Array, capacity: int
) -> tuple[Array, Array]:
    size = page_size(capacity)
    is_on_first = jnp.arange(len(ranks), dtype=jnp.int32) < size - (first & size - 1)
    on_first, on_second = (jnp.where(is_on_first == on, ranks, _ABSENT) for on in (True, False))
    return ~largest(~on_first), ~largest(~on_second)


def blank_ledger(capacity: int, like: Held) -> Ledger:
    """With a spare page, for what is written past the last arm."""
    size, zero = page_size(capacity), jnp.int32(0)
    pages = -(-(capacity // size + 2) // 16) * 16
    rows = jnp.zeros((capacity, len(jax.tree.leaves(like))), jnp.int32)
    ranks = jnp.zeros((capacity // size + 2) * size, jnp.int32)
    return Ledger(ranks, jnp.zeros(pages, jnp.int32), rows, zero, zero, zero)


def _first_minimum(ranks: Int[Array, " n"]) -> tuple[Array, Array]:
    lowest, places = stored(ranks.min()), jnp.arange(len(ranks), dtype=jnp.int32)
    return lowest, stored(jnp.where(ranks == lowest, places, len(ranks)).min())


def _words(stamp: Array, held: Held) -> Int[Array, " fields"]:
    """The stamp takes the place of the arm's number."""
    fields = jax.tree.leaves(held._replace(arm=held.arm._replace(number=stamp)))
    return jnp.stack([lax.bitcast_convert_type(field, jnp.int32) for field in stored(fields)])


def _entered(ledger: Ledger, entry: Entry) -> Ledger:
    capacity, spare = len(ledger.rows), len(ledger.ranks) - 1
    size, stamp = page_size(capacity), stored(ledger.stamp + entry.opens_run)
    # A run that overflows goes on for a few steps, and must write within its own tables.
    first, number = (
        stored(jnp.minimum(x, capacity - 1)) for x in (entry.first, entry.held.arm.number)
    )
    ranks = lax.dynamic_update_slice(
        ledger.ranks, entry.ranks, [first], allow_negative_indices=False
    )
    changed = stored(jnp.stack([number, jnp.where(entry.recalls, ledger.leader, spare)]))
    ranks = ranks.at[changed].set(jnp.stack([entry.rank, jnp.int32(_ABSENT)]), **UNCHECKED)
    row = _words(jnp.where(entry.rank == _ABSENT, 0, stamp), entry.held)  # no run's stamp is 0
    rows = ledger.rows.at[number].set(row, **UNCHECKED)

    shift, pages = size.bit_length() - 1, jnp.arange(len(ledger.minima), dtype=jnp.int32)
    minima = jnp.where(
        entry.recalls & (pages == ledger.leader >> shift), ledger.runner_up, ledger.minima
    )
    minima = jnp.where(entry.opens_run, _ABSENT, minima)
    for arm, rank in zip((first, first + size, number), (*entry.lowest, entry.rank), strict=True):
        minima = jnp.minimum(minima, jnp.where(pages == arm >> shift, rank, _ABSENT))
    return ledger._replace(ranks=ranks, minima=stored(minima), rows=rows, stamp=stamp)


def consult(ledger: Ledger, entry: Entry) -> tuple[Ledger, Float[Array, ""], Held, Bool[Array, ""]]:
    """The ledger after the entry; the best score and arm; and whether only its number is known."""
    ledger, size = _entered(ledger, entry), page_size(len(ledger.rows))
    best, page = _first_minimum(ledger.minima)
    places, first = jnp.arange(size, dtype=jnp.int32), page * size
    ranks = ledger.ranks.reshape(-1, size).at[page].get(**UNCHECKED)
    ranks = stored(jnp.where(places < entry.seen - first, ranks, _ABSENT))
    place = stored(jnp.where(ranks == best, places, size - 1).min())
    runner_up = stored(jnp.where(places == place, _ABSENT, ranks).min())
    number = stored(jnp.minimum(first + place, len(ledger.rows) - 1))

    row, (leaves, tree) = (
        stored(ledger.rows.at[number].get(**UNCHECKED)),
        jax.tree.flatten(entry.held),
    )
    held = tree.unflatten([lax.bitcast_convert_type(row[i], x.dtype) for i, x in enumerate(leaves)])
    return (
        ledger._replace(leader=number, runner_up=runner_up),
        lax.bitcast_convert_type(_flipped(best), jnp.float32),
        held._replace(arm=held.arm._replace(number=number)),
        held.arm.number != ledger.stamp,
    )
