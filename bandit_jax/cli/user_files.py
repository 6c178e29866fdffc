"""Policies that the user has written in a Python file."""

import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any


def run_file(path: Path) -> ModuleType:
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


def defined_in(module: ModuleType, name: str) -> Any:
    if not hasattr(module, name):
        own = [
            k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        wanted = f"defines no {name!r}" if name else "needs a name after it, as in FILE.py:NAME"
        raise ValueError(f"{module.__file__} {wanted}: it defines {', '.join(own) or 'nothing'}")
    return getattr(module, name)
