"""A hash of code as it stands in memory, so that it sees a patch or a reload as well as an edit."""

import dataclasses
import functools
import hashlib
import importlib
import operator
import pkgutil
import site
import sys
import sysconfig
import types
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

_PACKAGE = __name__.partition(".")[0]
_ATOMS = (type(None), bool, int, complex, str, bytes, np.generic, np.dtype)


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == _PACKAGE


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), site.getusersitepackages()


def _is_library(module: str) -> bool:
    if is_ours(module) or module == "__main__":
        return False
    file = getattr(sys.modules.get(module), "__file__", None)
    return file is None or file.startswith(_library_folders())


class Reading:
    """Turns values into text. `foreign` says that some of them came from outside the package."""

    def __init__(self) -> None:
        self.foreign = False
        self.namespaces: list[Mapping[str, Any]] = []
        self.functions: list[types.FunctionType] = []
        self._seen: set[int] = set()

    def namespace(self, names: Mapping[str, Any]) -> str:
        self.namespaces.append(names)
        return ",".join(
            f"{name}={self.text(value)}"
            for name, value in sorted(names.items())
            # Other containers are caches, and other double underscores are Python's own.
            if (name.isupper() or not isinstance(value, dict | list | set))
            and (callable(value) or not name.startswith("__"))
            and not isinstance(value, types.ModuleType)
        )

    def _definition(self, value: Any) -> str:
        is_class = isinstance(value, type)
        module = value.__module__ if is_class else value.__globals__.get("__name__", "__main__")
        if id(value) in self._seen:
            return value.__qualname__
        self._seen.add(id(value))
        if _is_library(module):
            return value.__qualname__ + self.text(vars(value).get("__wrapped__"))
        self.foreign |= not is_ours(module)
        if is_class:
            return f"{value.__qualname__}{self.text(value.__bases__)}{self.namespace(vars(value))}"
        self.functions.append(value)
        wrapped = vars(value).get("__wrapped__")
        return self.text((value.__code__, value.__defaults__, value.__kwdefaults__, wrapped))

    def text(self, value: Any) -> str:
        match value:
            case type() | types.FunctionType():
                return self._definition(value)
            case types.CodeType():
                return self.text((value.co_code, value.co_consts, value.co_names))
            case tuple() | list():
                return f"({','.join(map(self.text, value))})"
            case set() | frozenset():
                return repr(sorted(map(self.text, value)))
            case dict():
                return self.text(list(value.items()))
            case np.ndarray():
                return repr(value.tobytes())
            case float():  # constants that NumPy fits on import may end differently on another CPU
                return f"{value:.10g}"
            case property():
                return self.text(value.fget)
            case functools.partial():
                return self.text((value.func, value.args, value.keywords))
            case functools.cached_property():
                return self.text(value.func)
        if isinstance(value, _ATOMS):
            return repr(value)
        return type(value).__name__ + self.text(getattr(value, "__wrapped__", None))

    def watched(self) -> list[Any]:
        """Every object whose replacement would change the text."""
        held = [value for names in self.namespaces for value in names.values()]
        return held + [function.__code__ for function in self.functions]


def _modules(part: str) -> list[types.ModuleType]:
    root = importlib.import_module(f"{_PACKAGE}.{part}")
    below = pkgutil.walk_packages(getattr(root, "__path__", []), f"{root.__name__}.")
    return [root, *(importlib.import_module(found.name) for found in below)]


@dataclasses.dataclass
class LiveCode:
    """The `parts` of the package. Reading them is slow, so it waits until something is replaced."""

    parts: tuple[str, ...]
    digest: str = ""
    reading: Reading = dataclasses.field(default_factory=Reading)
    watched: list[Any] = dataclasses.field(default_factory=list)

    def refresh(self) -> None:
        now = self.reading.watched()
        if (
            self.digest
            and len(now) == len(self.watched)
            and all(map(operator.is_, now, self.watched))
        ):
            return
        modules, reading = [module for part in self.parts for module in _modules(part)], Reading()
        text = "".join(reading.namespace(vars(module)) for module in modules)
        digest = hashlib.sha256(text.encode()).hexdigest()
        if digest != self.digest and (self.digest or reading.foreign):
            jax.clear_caches()  # they may hold traces of the code that was replaced
        self.digest, self.reading, self.watched = digest, reading, reading.watched()
