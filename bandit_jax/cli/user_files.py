"""Policies and measures that the user has written in a Python file."""

import re
import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

_REFERENCE = re.compile(r"(.+?\.py)(?::(\w*)(?::(.*))?)?")


def _run(path: Path) -> ModuleType:
    """Run it as an import would, but never from stale bytecode, and under a name of its own."""
    source, module = path.read_bytes(), ModuleType(f"{path.stem}_policies")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the files beside it
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        where = f"{path}{''.join(lines[-1:])}"
        raise ValueError(f"{where}: {type(error).__name__}: {error}") from error
    return module


class Found(NamedTuple):
    name: str
    value: Any
    rest: str


class UserFiles:
    """Runs each file once, however often a command names it."""

    def __init__(self) -> None:
        self._run = cache(_run)

    def find(self, text: str) -> Found | None:
        """What FILE.py:NAME[:REST] refers to, or None if `text` has another form."""
        if not (reference := _REFERENCE.fullmatch(text)):
            return None
        file, name, rest = reference.groups("")
        defined = vars(self._run(Path(file).expanduser().resolve()))
        if name not in defined:
            own = [
                k for k, v in defined.items() if getattr(v, "__module__", "") == defined["__name__"]
            ]
            wanted = f"defines no {name!r}" if name else "needs a name after it, as in FILE.py:NAME"
            raise ValueError(f"{file} {wanted}: it defines {', '.join(own) or 'nothing'}")
        return Found(name, defined[name], rest)
