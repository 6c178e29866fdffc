"""A shortcut holds only for the code that declared it.

A class may declare something about its methods that lets them be bypassed: a faster form of one,
or a promise about what they return. A subclass that overrides such a method, or a patch that
replaces it, must not inherit the declaration.
"""

import dataclasses
import inspect
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

_AS_WRITTEN: WeakKeyDictionary[type, dict[str, Any]] = WeakKeyDictionary()
_PATCHED = -1


def remember(cls: type) -> None:
    """Note a new class's body, so that later patches can be told from it."""
    _AS_WRITTEN[cls] = dict(vars(cls))


@lru_cache(1024)
def _fields(cls: type) -> set[str]:
    """The fields that `cls` itself declares."""
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return {field.name for field in fields} & set(inspect.get_annotations(cls))


def _height(cls: type, name: str) -> int:
    """How far above `cls` the attribute is defined. A patch lies below every class."""
    for height, owner in enumerate(cls.__mro__):
        if name in _fields(owner):
            return height
        if name in vars(owner):
            written = _AS_WRITTEN.get(owner, vars(owner))
            return height if written.get(name) is vars(owner)[name] else _PATCHED
    return len(cls.__mro__)


def _code_of(cls: type) -> list[str]:
    """The names of a class's methods, properties and fields."""
    return [
        name
        for owner in cls.__mro__
        for name, value in vars(owner).items()
        if not name.startswith("__")
        and (callable(value) or hasattr(value, "__get__") or name in _fields(owner))
    ]


def overrides(instance: Any, shortcut: str, *relied_on: str) -> list[str]:
    """Those of `relied_on` that were overridden or patched after `shortcut` was declared.

    With none named, the shortcut relies on every method and field of the class that declared it.
    """
    cls = type(instance)
    declared = _height(cls, shortcut)
    if declared in (_PATCHED, len(cls.__mro__)):
        return []
    names = relied_on or _code_of(cls.__mro__[declared])
    return sorted({name for name in names if _height(cls, name) < declared})


def holds(instance: Any, shortcut: str, *relied_on: str) -> bool:
    """Whether `instance` has `shortcut`, declared at or below everything that it relies on."""
    return hasattr(instance, shortcut) and not overrides(instance, shortcut, *relied_on)
