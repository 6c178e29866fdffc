"""Counts kernel launches, bytes and waits for the host in the text of a compiled GPU program."""

import math
import re
from typing import NamedTuple

_FREE = {"parameter", "tuple", "get-tuple-element", "bitcast", "constant"}
_INSTRUCTION = re.compile(r"\s*(?:ROOT )?%(\S+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(.*)")
_ARRAY = re.compile(r"[a-z]+(\d*)\[([\d,]*)\]")


class Instruction(NamedTuple):
    shape: str
    opcode: str
    operands: list[str]
    rest: str

    def called(self, role):
        return re.search(rf"{role}=%([^\s,]+)", self.rest)[1]

    @property
    def trips(self):
        """Of a loop, or None if the compiler does not know."""
        known = re.search(r'known_trip_count":\{"n":"(\d+)"', self.rest)
        return known and int(known[1])


class Cost(NamedTuple):
    """Bytes are those read and written, as if the card had no cache."""

    launches: int = 0
    bytes: int = 0
    waits: int = 0

    def plus(self, other, times=1):
        return Cost(*(mine + times * theirs for mine, theirs in zip(self, other, strict=True)))


def _sizes(shape):
    return [
        int(bits or 8) // 8 * math.prod(int(n) for n in dims.split(",") if n)
        for bits, dims in _ARRAY.findall(shape)
    ]


class Module:
    def __init__(self, text):
        self.computations = {}
        pattern = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
        for is_entry, name, body in pattern.findall(text):
            rows = (m.groups() for line in body.splitlines() if (m := _INSTRUCTION.match(line)))
            self.computations["ENTRY" if is_entry else name] = {
                own: Instruction(shape, op, re.findall(r"%([^\s,]+)", args) or [args], rest)
                for own, shape, op, args, rest in rows
            }

    def loops(self, computation="ENTRY"):
        return [each for each in self.computations[computation].values() if each.opcode == "while"]

    def visits(self, computation="ENTRY"):
        """The bodies of the loops of unknown length that lie in no loop of known length."""
        for each in self.computations[computation].values():
            if each.opcode == "while" and each.trips is None:
                yield each.called("body")
                yield from self.visits(each.called("body"))
            elif each.opcode == "conditional":
                named = re.findall(r"%([^\s,}]+)", each.rest)
                for branch in filter(self.computations.__contains__, named):
                    yield from self.visits(branch)

    def window(self, computation):
        """How many rounds the computation's fused kernel plays, or 1 if it has none."""
        for each in self.computations[computation].values():
            if each.opcode == "fusion" and (rounds := self.window(each.called("calls"))) > 1:
                return rounds
            if each.opcode == "reduce-window" and len(each.operands) > 4:
                return int(re.search(r"window=\{size=(\d+)", each.rest)[1])
        return 1

    def cost(self, computation):
        """Of one pass. A branch, a callback and a loop of unknown length each wait for the host."""
        body, total = self.computations[computation], Cost()
        for each in body.values():
            if each.opcode == "while":
                total = total.plus(self.cost(each.called("body")), each.trips or 1)
                total = total.plus(Cost(waits=each.trips is None))
            elif each.opcode == "conditional" or "callback" in each.rest.partition("metadata")[0]:
                total = total.plus(Cost(waits=1))
            elif each.opcode not in _FREE and not each.opcode.endswith("-done"):
                total = total.plus(Cost(1, self._traffic(body, each)))
        return total

    def _traffic(self, body, instruction):
        """An operand that is only sliced, or updated in place, counts for that part."""
        operands = []
        for operand in instruction.operands:  # newer XLA writes a tuple's element as name#index
            name, _, element = operand.partition("#")
            sizes = _sizes(body[name].shape) if name in body else []
            operands.append(sizes[int(element)] if element else sum(sizes))
        written = sum(_sizes(instruction.shape))
        if instruction.opcode != "fusion":
            return written + sum(operands)
        inner = self.computations[instruction.called("calls")]

        def readers(value):
            for name, each in inner.items():
                if value in each.operands:
                    is_source = each.operands[0] == value
                    yield from readers(name) if each.opcode == "bitcast" else [(each, is_source)]

        for name, parameter in inner.items():
            if parameter.opcode != "parameter":
                continue
            place, read = int(parameter.operands[0]), 0
            for each, is_source in readers(name):
                if is_source and each.opcode in ("dynamic-update-slice", "scatter"):
                    update = inner[each.operands[-1 if each.opcode == "scatter" else 1]]
                    written += sum(_sizes(update.shape)) - operands[place]
                elif is_source and each.opcode in ("slice", "dynamic-slice", "gather"):
                    read += sum(_sizes(each.shape))
                else:
                    read += operands[place]
            operands[place] = min(operands[place], read)
        return written + sum(operands)
