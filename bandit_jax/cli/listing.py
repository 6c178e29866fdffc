"""The list of policies, taken from their signatures and docstrings."""

import inspect
import textwrap
from typing import Any

import bandit_jax as bj
from bandit_jax.cli.policies import Choice, catalogue, parameters_of

_WIDTH = 100


def _as_typed(default: Any) -> str:
    if default is inspect.Parameter.empty:
        return "(required)"
    if default is None:
        return "(automatic)"
    if isinstance(default, tuple):
        return ",".join(map(_as_typed, default))
    return f"{default:g}" if isinstance(default, float) else str(default).lower()


def _heading(label: str, kind: Any) -> str:
    defaults = [f"{name}={_as_typed(p.default)}" for name, p in parameters_of(kind).items()]
    return f"{label:<25} {'  '.join(defaults)}".rstrip()


def in_full(choice: Choice) -> str:
    description = (inspect.getdoc(choice.kind) or "").split("\n>>>")[0].strip()
    return f"{_heading(choice.label, choice.kind)}\n\n{textwrap.indent(description, '    ')}"


def overview() -> str:
    groups: dict[bool, list[str]] = {
        False: ["For --means, --means-between and --clicks. Each also takes delay=N and batch=N."],
        True: ["For --prior and --pool."],
    }
    for label, kind in sorted(catalogue().items()):
        summary = " ".join((inspect.getdoc(kind) or "").split("\n\n")[0].split())
        lines = [_heading(label, kind), *(f"    {x}" for x in textwrap.wrap(summary, _WIDTH - 6))]
        groups[issubclass(kind, bj.Rule)] += [f"  {line}" for line in lines]
    return "\n\n".join("\n".join(lines) for lines in groups.values())
