"""From the argument `measure=` to what the engine runs, and to the dimensions of a result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from bandit_jax._engine.identity import Identity
from bandit_jax._engine.measuring import Measures
from bandit_jax._engine.structure import Structure
from bandit_jax._engine.tasks import Task, record_forms
from bandit_jax.protocols.steps import Accumulator, Measure
from bandit_jax.results.assembly import check_measure_names


def checked_measures(measure: Mapping[str, Measure] | None, grid: Iterable[str]) -> Measures:
    if measure is None:
        return Measures()
    if not isinstance(measure, Mapping):
        raise TypeError(
            f"measure is a {type(measure).__name__}, but must be a dict from names to functions "
            'of a step, such as {"right": measures.best_set}'
        )
    check_measure_names(list(measure), list(grid))
    for name, each in measure.items():
        if not (callable(each) or isinstance(each, Accumulator)):
            raise TypeError(f"measure[{name!r}] is {each!r}, but must be a function of a step")
    return Measures(tuple(sorted(measure.items())))


def _shape(name: str, form: Any, task: Task) -> tuple[int, ...]:
    if form is None:
        raise ValueError(f"the measure {name!r} gave None for {task.name}: a step lacks that field")
    kinds = (jnp.floating, jnp.integer, jnp.bool_)
    if not (
        isinstance(form, jax.ShapeDtypeStruct) and any(jnp.issubdtype(form.dtype, k) for k in kinds)
    ):
        raise TypeError(
            f"the measure {name!r} gave a {type(form).__name__} for {task.name}, but must give "
            "one real number or array: give each part a measure of its own"
        )
    return form.shape


def measure_dimensions(
    tasks: Sequence[Task], identify: Callable[[Structure], Identity]
) -> tuple[dict[str, tuple[str, ...]], int]:
    """The names of each measure's axes, and the most numbers that a run measures in a round.

    An axis is "arm" or "position" if it has that length in every cell.
    """
    options: dict[str, list[list[str]]] = {}
    most = 0
    for structure, task in {task.structure: task for task in tasks}.items():
        game = structure.build(structure.shapes)
        forms = record_forms(structure, identify(structure)).measures
        lengths = {"arm": getattr(game, "arms", None), "position": getattr(game, "plays", None)}
        for name, form in forms.items():
            shape = _shape(name, form, task)
            axes = options.setdefault(name, [list(lengths) for _ in shape])
            if len(axes) != len(shape):
                raise ValueError(
                    f"the measure {name!r} has {len(shape)} axes for {task.name}, and {len(axes)} "
                    "elsewhere, but must have the same number throughout"
                )
            for names, length in zip(axes, shape, strict=True):
                names[:] = [each for each in names if lengths[each] == length]
        most = max(most, sum(form.size for form in forms.values()))

    def named(name: str, axes: list[list[str]]) -> tuple[str, ...]:
        chosen: list[str] = []
        for axis, names in enumerate(axes):
            chosen.append(next((n for n in names if n not in chosen), f"{name}_axis{axis}"))
        return tuple(chosen)

    return {name: named(name, axes) for name, axes in options.items()}, most
