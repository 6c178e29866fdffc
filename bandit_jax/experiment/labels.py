"""Names for policies, and plain descriptions of anything that a result must record."""

import dataclasses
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
    return {k: _text(v) for k, v in described.items()} if isinstance(described, dict) else {}


def _distinct_labels(rows: Sequence[Sequence[Any]]) -> list[str]:
    """Labels for the columns of `rows`, the lists that the cells of a sweep gave."""
    bases = [label_of(policy) for policy in rows[0]]
    labels = list(bases)
    for base in (base for base, count in Counter(bases).items() if count > 1):
        twins = [column for column, name in enumerate(bases) if name == base]
        fields = {column: [_fields(row[column]) for row in rows] for column in twins}
        for column in twins:
            shown = []
            for name in fields[column][0]:
                values = {twin: tuple(f.get(name) for f in fields[twin]) for twin in twins}
                if len(set(values.values())) > 1:
                    is_fixed = len(set(values[column])) == 1
                    shown.append(f"{name}={values[column][0] if is_fixed else 'swept'}")
            labels[column] += f"({', '.join(shown)})" if shown else ""
    counts = Counter(labels)
    return [
        f"{label} #{labels[: i + 1].count(label)}" if counts[label] > 1 else label
        for i, label in enumerate(labels)
    ]


def labelled(given: Sequence[Any]) -> list[dict[str, Any]]:
    """Each cell's policies by label. `given` holds one policy, a list or a dict for each cell."""
    rows, alike = {}, dict[tuple[str, ...], dict[int, list[Any]]]()
    for policies in {id(policies): policies for policies in given}.values():
        if isinstance(policies, Mapping):
            rows[id(policies)] = {str(label): policy for label, policy in policies.items()}
        else:
            row = list(policies) if type(policies) in (list, tuple) else [policies]
            alike.setdefault(tuple(map(label_of, row)), {})[id(policies)] = row
    for group in alike.values():
        labels = _distinct_labels(list(group.values()))
        rows.update({key: dict(zip(labels, row, strict=True)) for key, row in group.items()})
    return [rows[id(policies)] for policies in given]
