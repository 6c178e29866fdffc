"""Names for policies, and plain descriptions of anything that a result must record."""

import dataclasses
import itertools
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import numpy as np

from bandit_jax.protocols import label_of


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, **fields}
    if eqx.is_array(value):
        return np.asarray(value).tolist()
    return getattr(value, "__qualname__", type(value).__name__)


def describe(value: Any) -> str:
    """JSON with every field of an environment or a policy."""
    return json.dumps(value, default=_plain)


def short_text(value: Any) -> str:
    """A parameter or a grid value as it would be typed."""
    return _text(json.loads(describe(value)))


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_text, value))})"
    if isinstance(value, dict):
        fields = [f"{name}={_text(field)}" for name, field in value.items() if name != "type"]
        return f"{value.get('type', '')}({', '.join(fields)})"
    return f"{value:.7g}" if isinstance(value, float) else str(value)


def _fields(policy: Any) -> dict[str, str]:
    described = json.loads(describe(policy._asdict() if hasattr(policy, "_asdict") else policy))
    while isinstance(described, dict) and isinstance(described.get("policy"), dict):
        described = described.pop("policy") | described  # a wrapper shows its policy's fields
    return {k: _text(v) for k, v in described.items()} if isinstance(described, dict) else {}


def _distinct_labels(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Labels for the columns of `rows`, the lists that the cells of a sweep gave."""
    bases = [label_of(policy) for policy in rows[0]]
    labels = list(bases)
    for base in (base for base, count in Counter(bases).items() if count > 1):
        twins = [column for column, name in enumerate(bases) if name == base]
        fields = {column: [_fields(row[column]) for row in rows] for column in twins}
        values = {
            column: {name: tuple(f.get(name) for f in cells) for name in cells[0]}
            for column, cells in fields.items()
        }
        names = {name for each in values.values() for name in each}
        differ = {name for name in names if len({each.get(name) for each in values.values()}) > 1}
        for column in twins:
            shown = [
                f"{name}={by_cell[0] if len(set(by_cell)) == 1 else 'swept'}"
                for name, by_cell in values[column].items()
                if name in differ
            ]
            labels[column] += f"({', '.join(shown)})" if shown else ""
    numbers = {label: itertools.count(1) for label, count in Counter(labels).items() if count > 1}
    return [f"{label} #{next(numbers[label])}" if label in numbers else label for label in labels]


def _by_text(policies: Mapping[Any, Any]) -> dict[str, Any]:
    for label, count in Counter(map(str, policies)).most_common(1):
        if count > 1:
            raise ValueError(f"policies has {count} labels that read {label!r}: rename one")
    return {str(label): policy for label, policy in policies.items()}


def labelled(given: Sequence[Any]) -> list[dict[str, Any]]:
    """Each cell's policies by label. `given` holds one policy, a list or a dict for each cell."""
    rows, alike = {}, dict[tuple[str, ...], dict[int, list[Any]]]()
    for policies in {id(policies): policies for policies in given}.values():
        if isinstance(policies, Mapping):
            rows[id(policies)] = _by_text(policies)
        else:
            row = list(policies) if type(policies) in (list, tuple) else [policies]
            alike.setdefault(tuple(map(label_of, row)), {})[id(policies)] = row
    for group in alike.values():
        labels = _distinct_labels(list(group.values()))
        rows.update({key: dict(zip(labels, row, strict=True)) for key, row in group.items()})
    return [rows[id(policies)] for policies in given]
