"""The results of consecutive runs of one task, which join up into the task's whole outcome."""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import numpy as np

from bandit_jax._engine.game import Record


class Outcome(NamedTuple):
    """`regret` and each measure have a row for each recorded round, and runs on the last axis.
    `totals` are summed over the runs."""

    regret: np.ndarray
    totals: dict[str, np.ndarray]
    measures: dict[str, np.ndarray]


class Piece(NamedTuple):
    """`records` cover `runs` in order. They are joined only at the end, to copy each once."""

    runs: range
    records: list[Record]
    totals: dict[str, np.ndarray]

    def outcome(self) -> Outcome:
        regret, measures = jax.tree.map(lambda *x: np.concatenate(x, axis=-1), *self.records)
        return Outcome(regret, self.totals, measures)


def extend(pieces: list[Piece], piece: Piece) -> None:
    """Add `piece`, as a part of the last one if it follows on from that."""
    if not pieces or pieces[-1].runs.stop != piece.runs.start:
        pieces.append(piece._replace(records=list(piece.records)))
        return
    runs, records, totals = pieces[-1]
    records.extend(piece.records)
    totals = {name: total + piece.totals[name] for name, total in totals.items()}
    pieces[-1] = Piece(range(runs.start, piece.runs.stop), records, totals)


def joined(pieces: Iterable[Piece]) -> list[Piece]:
    """The same runs, in order and in as few pieces as can hold them."""
    merged: list[Piece] = []
    for piece in sorted(pieces, key=lambda piece: piece.runs.start):
        extend(merged, piece)
    return merged


def gaps(spans: Iterable[range], runs: int) -> list[range]:
    """The runs below `runs` that none of the disjoint `spans` holds."""
    edges = [0, *sorted(edge for span in spans for edge in (span.start, span.stop)), runs]
    return [span for span in map(range, edges[::2], edges[1::2]) if span]
