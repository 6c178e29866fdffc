"""Policies from their labels, as in `bc-mp-ts:temperature=0.5` or `mine.py:IMED`."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import bandit_jax as bj
from bandit_jax.cli.user_files import UserFiles
from bandit_jax.cli.values import literal

_OPTIMISERS = ("approximate", "by_arm", "exhaustive")
# These are typed like parameters, and wrap the policy in this order.
_WRAPPERS = {"batch": "Batched", "delay": "Delayed"}


def catalogue() -> dict[str, Any]:
    """Every public class with a label of its own."""
    public = (getattr(bj, name) for name in bj.__all__)  # type: ignore[attr-defined]
    classes: list[Any] = [each for each in public if isinstance(each, type)]
    return {kind.label: kind for kind in classes if isinstance(vars(kind).get("label"), str)}


def parameters_of(kind: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    declared = inspect.signature(kind).parameters.items()
    return {name: p for name, p in declared if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def _resolved(name: str, value: Any) -> Any:
    if name != "optimiser":
        return value
    if value not in _OPTIMISERS:
        raise ValueError(f"optimiser is {value!r}, but must be one of {', '.join(_OPTIMISERS)}")
    return getattr(bj.slates, value)


class Choice(NamedTuple):
    """What makes a policy, and the parameters typed after its label."""

    label: str
    kind: Callable[..., Any]
    parameters: dict[str, Any]

    @property
    def names(self) -> list[str]:
        """All that can be set."""
        is_rule = isinstance(self.kind, type) and issubclass(self.kind, bj.Rule)
        return list(dict.fromkeys([*parameters_of(self.kind), *(() if is_rule else _WRAPPERS)]))

    def leaves_open(self, name: str) -> bool:
        return name in self.names and name not in self.parameters

    def build(self, point: dict[str, Any]) -> Any:
        """The policy, with the parameters it leaves open taken from a `point` of the grid."""
        given = self.parameters | {name: point[name] for name in point if self.leaves_open(name)}
        own = {}
        for name, declared in parameters_of(self.kind).items():
            if name in given:
                own[name] = _resolved(name, given.pop(name))
            elif declared.default is declared.empty:
                raise ValueError(f"{self.label} has no default {name}: add :{name}=VALUE to it")
        policy = self.kind(**own)
        for name, wrapper in _WRAPPERS.items():
            if name in given:
                policy = getattr(bj, wrapper)(policy, given[name])
        return policy


def _find(text: str, files: UserFiles) -> tuple[str, Callable[..., Any], str]:
    """The label, what makes the policy, and the rest of `text`."""
    if in_a_file := files.find(text):
        name, found, rest = in_a_file
        own = vars(found).get("label") if isinstance(found, type) else None
        label = own if isinstance(own, str) else name.lower()
        return label, found if callable(found) else lambda: found, rest
    label, _, rest = text.partition(":")
    if (label := label.lower()) not in (kinds := catalogue()):
        raise ValueError(
            f"there is no policy {label!r}: give FILE.py:NAME, or one of {', '.join(sorted(kinds))}"
        )
    return label, kinds[label], rest


def choose_policies(texts: list[str], files: UserFiles | None = None) -> dict[str, Choice]:
    """By the label that the result will show."""
    chosen, files = {}, files or UserFiles()
    for text in texts:
        label, kind, rest = _find(text, files)
        choice = Choice(label, kind, {})
        # A comma that no name follows is inside a value, as in prior=1,2.
        parts = re.split(r"[,:](?=[\w-]+=)", rest) if rest else []
        for part in parts:
            name, equals, value = part.partition("=")
            if not (equals and choice.leaves_open(name := name.replace("-", "_"))):
                names = ", ".join(choice.names)
                takes = f"NAME=VALUE, once each, for {names}" if names else "nothing"
                raise ValueError(f"{label} was given {part!r}, but takes {takes}")
            choice.parameters[name] = literal(value)
        shown = f"{label}({', '.join(parts)})" if parts else label
        if shown in chosen:
            raise ValueError(f"the label {shown} is listed twice")
        chosen[shown] = choice
    return chosen
