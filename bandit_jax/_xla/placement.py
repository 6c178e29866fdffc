"""Chooses the values that a CPU program keeps in memory, so that no policy has to.

XLA's CPU compiler copies a cheap-looking computation into each kernel that reads it, and into each
element of a broadcast. The copies add up, to the point of running a sampler once for every reader.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from bandit_jax._xla.operations import ELEMENTWISE, Operation, Slot

_FREE = {
    *("bitcast_convert_type", "broadcast_in_dim", "complex", "copy", "imag", "random_unwrap"),
    *("random_wrap", "real", "reshape", "rev", "squeeze", "stop_gradient", "transpose"),
    *("concatenate", "stack"),
}
_BY_ROWS = ("slice", "split", "unstack", "reduce_")
# The least work, in operations an element, that is worth a trip through memory when a value is
# read for many elements, read by several kernels or row by row, or merely the end of a long chain.
_REPEATED, _SHARED, _LONG, _NEVER = 3, 10, 64, 2**30


def _inner(equation: Any) -> Any:
    """The body of a call, such as that of a function with a custom rule."""
    body = next(filter(None, map(equation.params.get, ("call_jaxpr", "call", "jaxpr"))), None)
    return getattr(body, "jaxpr", body)


def _work(equation: Any) -> tuple[int, bool]:
    """The operations that a reader of the result would repeat, and whether all are elementwise."""
    name = equation.primitive.name
    if name == "scan" or (inner := _inner(equation)) is None:
        return int(name in ELEMENTWISE and name not in _FREE), name in ELEMENTWISE or name in _FREE
    work, elementwise = 0, True
    for step in inner.eqns:
        more, also = _work(step)
        work = 0 if step.primitive.name == "stored" else work + more
        elementwise &= also
    return work, elementwise


class _Graph:
    def __init__(self, operations: Sequence[Operation]) -> None:
        self.operations = [operation for operation in operations if operation.batched]
        self.work, self.is_elementwise = zip(
            *(_work(operation.equation) for operation in self.operations), (0, True), strict=True
        )
        self.readers: dict[Slot, list[int]] = defaultdict(list)
        for number, operation in enumerate(self.operations):
            for slot in set(operation.inputs):
                self.readers[slot].append(number)

    def _limit(self, slot: Slot, reader: int) -> int:
        """The cost of `slot` from which this reader would rather have it stored."""
        operation = self.operations[reader]
        if operation.name == "stored":
            return 0
        if operation.name.startswith(_BY_ROWS):
            return _SHARED
        if operation.name in ("concatenate", "stack"):
            return _NEVER
        repeats = any(result.size > slot.size for result in operation.outputs)
        return _REPEATED if repeats or not self.is_elementwise[reader] else _NEVER

    def chosen(self, forks: set[Slot]) -> set[Slot]:
        chosen: set[Slot] = set()
        upstream: dict[Slot, set[int]] = {}
        for number, operation in enumerate(self.operations):
            above = {number}
            if self.is_elementwise[number] or operation.name.startswith(_BY_ROWS[:3]):
                above.update(*(upstream.get(slot, ()) for slot in operation.inputs))
            for slot in operation.outputs:
                limits = [self._limit(slot, reader) for reader in self.readers[slot]]
                limits += [_LONG] * (len(limits) > 1 and slot.is_float) + [_SHARED] * (
                    slot in forks
                )
                if sum(self.work[each] for each in above) >= min(limits, default=_NEVER):
                    chosen.add(slot)
                else:
                    upstream[slot] = above
        return chosen

    def forks(self, ends: set[Slot]) -> set[Slot]:
        """The values after which the work for two of the kernels that give `ends` parts ways."""
        kernels: dict[Slot, set[Slot]] = defaultdict(set)
        widest: dict[Slot, int] = defaultdict(int)
        for operation in reversed(self.operations):
            fed = set().union(*({s} if s in ends else kernels[s] for s in operation.outputs))
            for slot in operation.inputs:
                kernels[slot] |= fed
                widest[slot] = max(widest[slot], len(fed))
        return {slot for slot, fed in kernels.items() if len(fed) > widest[slot]}


def worth_storing(operations: Sequence[Operation], outputs: Sequence[Slot]) -> set[Slot]:
    graph = _Graph(operations)
    return graph.chosen(graph.forks(graph.chosen(set()) | set(outputs)))
