"""Running tasks through a store: only the missing runs are computed, and a kill loses little."""

import contextlib
import dataclasses
import hashlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from bandit_jax._engine.blocks import Checkpoint
from bandit_jax._engine.execution import Execution, Progress
from bandit_jax._engine.pieces import Outcome, Piece, extend, gaps, joined
from bandit_jax._engine.planning import Block, Part, Segment
from bandit_jax._engine.programs import Recipe
from bandit_jax._engine.tasks import Task
from bandit_jax._xla.processes import agreed
from bandit_jax.experiment.store import READ_ONLY, Kept, Store, digest, read_arrays, write_arrays

SAVE_SECONDS = 20.0


def cell_key(task: Task, execution: Execution) -> str:
    """Of everything that determines a run, but for its number."""
    numbers = hashlib.sha256(b"".join(x.tobytes() for x in (task.rounds, *task.numbers)))
    identity, platform = execution.identify(task.structure), execution.hardware.devices[0].platform
    return digest(identity.name, numbers.hexdigest(), execution.seed, platform)


@dataclasses.dataclass
class _Cell:
    """`kept` was found in the store. `fresh` is new, of which `unsaved` is in no draft yet."""

    key: str
    kept: list[Kept]
    missing: int
    fresh: list[Piece] = dataclasses.field(default_factory=list)
    unsaved: list[Piece] = dataclasses.field(default_factory=list)
    drafts: list[Kept] = dataclasses.field(default_factory=list)


class Resumption:
    """One call's use of a store."""

    def __init__(self, store: Store, tasks: Sequence[Task], execution: Execution) -> None:
        self.store, self.tasks, self.execution = store, tasks, execution
        self.keys = [cell_key(task, execution) for task in tasks]
        self._open: dict[int, _Cell] = {}
        self._checkpoints: dict[Path, set[Segment]] = {}
        self._folder = store.folder / "running"

    def _outline(self, block: Block) -> list[Any]:
        return [
            [[[self.keys[i], runs.start, runs.stop] for i, runs in segments], lanes, mixes]
            for segments, lanes, mixes in block.parts
        ]

    def _checkpoint(self, block: Block, recipe: Recipe) -> Checkpoint:
        hardware = self.execution.hardware
        outline = {"parts": self._outline(block), "shards": hardware.shards}
        name = digest(outline, recipe.names, recipe.target.name, jax.process_index())
        path = self._folder / f"{name}.npz"
        self._checkpoints[path] = set(block.segments)

        def load() -> list[np.ndarray] | None:
            arrays = read_arrays(path)
            return None if arrays is None else [x for n, x in arrays.items() if n != "outline"]

        def save(leaves: list[np.ndarray]) -> None:
            arrays = {f"leaf{number}": leaf for number, leaf in enumerate(leaves)}
            write_arrays(path, {"outline": np.array(json.dumps(outline))} | arrays)

        return Checkpoint(load, save, SAVE_SECONDS)

    def _interrupted(self, taken: dict[int, list[range]]) -> Iterator[Block]:
        """The blocks that an earlier call left part-way, if all of their runs are still wanted."""
        indices, runs = {self.keys[index]: index for index in taken}, self.execution.runs
        for name in self.store.names_in(self._folder):
            arrays = read_arrays(self._folder / name)
            outline = json.loads(str(arrays["outline"])) if arrays else {}
            if outline.get("shards") != self.execution.hardware.shards:
                continue
            block = Block([
                Part([Segment(indices.get(key, -1), range(*ends)) for key, *ends in spans], *rest)
                for spans, *rest in outline["parts"]
            ])  # fmt: skip
            if all(
                i in taken and any(s[0] in gap and s[-1] in gap for gap in gaps(taken[i], runs))
                for i, s in block.segments
            ):
                for index, span in block.segments:
                    taken[index].append(span)
                yield block

    def _blocks(self) -> list[Block]:
        taken = {index: [file.runs for file in cell.kept] for index, cell in self._open.items()}
        # Several processes must share a plan, so they find only the checkpoints that lie on it.
        resumed = list(self._interrupted(taken)) if taken and jax.process_count() == 1 else []
        runs = self.execution.runs
        wanted = [Segment(i, gap) for i, spans in taken.items() for gap in gaps(spans, runs)]
        return resumed + self.execution.plan(self.tasks, wanted)

    def _save_drafts(self) -> None:
        for cell in self._open.values():
            while cell.unsaved:
                cell.drafts.append(self.store.write(cell.key, cell.unsaved[-1], draft=True))
                cell.unsaved.pop()

    def _finish(self, cell: _Cell) -> Outcome:
        """Its drafts and new runs become finished files, and only then are the drafts removed."""
        old = {file: piece for file in cell.kept if (piece := file.read())}
        for piece in joined([*cell.fresh, *(old[file] for file in old if file.draft)]):
            self.store.write(cell.key, piece, draft=False)
        for file in [*cell.drafts, *(file for file in old if file.draft)]:
            file.path.unlink(missing_ok=True)
        pieces = [*old.values(), *cell.fresh]
        if len(old) < len(cell.kept):  # another call has finished the cell, and tidied it
            pieces = list(self.store.cover(cell.key, self.execution.runs, afresh=True).values())
        if gaps((piece.runs for piece in pieces), self.execution.runs):
            raise FileNotFoundError(f"files left {self.store.folder} during the call: run it again")
        return joined(pieces)[0].outcome()

    def _retire_checkpoints(self, finished: set[Segment]) -> None:
        for path in [path for path, held in self._checkpoints.items() if held <= finished]:
            del self._checkpoints[path]
            if path.exists():
                self._save_drafts()
                path.unlink(missing_ok=True)

    def _computed(self, on_progress: Progress) -> Iterator[tuple[int, Outcome]]:
        due, blocks = time.monotonic() + SAVE_SECONDS, self._blocks()
        for finished in self.execution.pieces(self.tasks, blocks, on_progress, self._checkpoint):
            for index, piece in finished:
                cell = self._open[index]
                cell.missing -= len(piece.runs)
                extend(cell.fresh, piece)
                extend(cell.unsaved, piece)
                if not cell.missing:
                    yield index, self._finish(self._open.pop(index))
            self._retire_checkpoints({Segment(index, piece.runs) for index, piece in finished})
            if time.monotonic() > due:
                self._save_drafts()
                due = time.monotonic() + SAVE_SECONDS

    def outcomes(
        self, manifest: dict[str, Any], bar: Callable[[float], AbstractContextManager[Progress]]
    ) -> Iterator[tuple[int, Outcome]]:
        """Each task's index and outcome. `bar` is given the work that is left."""
        runs = self.execution.runs
        for index, key in enumerate(self.keys):
            cover = self.store.cover(key, runs)
            if not agreed(digest([[file.runs.start, file.runs.stop] for file in cover])):
                cover = {}
            if missing := runs - sum(len(file.runs) for file in cover):
                self._open[index] = _Cell(key, list(cover), missing)
            else:
                yield index, joined(cover.values())[0].outcome()
        try:
            self.store.write_manifest(manifest | {"keys": self.keys})
        except OSError as error:
            if error.errno not in READ_ONLY:
                raise
            if self._open:
                raise PermissionError(
                    f"the store {self.store.folder} cannot be written, and lacks runs that this "
                    "call needs: copy it to a folder of your own"
                ) from error
        work = sum(self.tasks[index].work * cell.missing for index, cell in self._open.items())
        try:
            with bar(work) as on_progress:
                yield from self._computed(on_progress)
        finally:
            with contextlib.suppress(OSError):  # a full disk may be what ended the call
                self._save_drafts()
