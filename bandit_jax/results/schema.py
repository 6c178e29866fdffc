"""The names of a result's variables and dimensions."""

from collections.abc import Iterable, Mapping

MeasureDimensions = Mapping[str, tuple[str, ...]]

# Every variable also has the policy's dimension and the grid's, which come first.
OF_A_POLICY = {
    "regret_mean": ("round",),
    "regret_stderr": ("round",),
    "regret_quantile": ("quantile", "round"),
    "final_regret": ("run",),
    "regret": ("run", "round"),
}
TOTALS = {"pulls": ("arm",), "effective_pulls": ("arm",), "arms_tried": ()}
OF_A_CELL = ("environment", "bound", "final_bound", "bound_name", "bound_status")
_OWN_NAMES = {"policy", "run", "round", "arm", "quantile", "policy_settings"}
_OWN_NAMES |= {*OF_A_POLICY, *OF_A_CELL, "stderr", "low", "high"}
_PLOTS_AND_TABLES = {"curve", "final", "heatmap", "ratio", "spread", "runs"}
RESERVED_NAMES = _OWN_NAMES | {*TOTALS, "ratio_to_bound"}


def displaced(total: str) -> str:
    """Where a total goes when a kept measure, such as "pulls", takes its name."""
    return f"final_{total}"


def measure_variables(name: str, value: tuple[str, ...] = ()) -> dict[str, tuple[str, ...]]:
    """A measure's mean, standard error and kept runs, with their dimensions."""
    by_round = ("round", *value)
    return {f"{name}_mean": by_round, f"{name}_stderr": by_round, name: ("run", *by_round)}


def check_measure_names(names: Iterable[str], grid_names: Iterable[str]) -> None:
    """Refuse a measure whose variables would take a name that the result already uses."""
    taken = dict.fromkeys(_OWN_NAMES | set(map(displaced, TOTALS)), "the result itself")
    taken |= dict.fromkeys(_PLOTS_AND_TABLES, "a kind of plot or table")
    taken |= dict.fromkeys(grid_names, "the grid")
    for name in names:
        if not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"the measure's name {name!r} must be a Python identifier")
        for variable in reversed(measure_variables(name)):
            if variable in taken:
                raise ValueError(
                    f"the measure {name!r} needs the name {variable!r}, "
                    f"which {taken[variable]} uses: rename the measure"
                )
            taken[variable] = f"the measure {name!r}"


def dimensions_by_variable(
    measures: MeasureDimensions, grid_names: Iterable[str]
) -> dict[str, tuple[str, ...]]:
    """The variables that regret and `measures` can give, once their names have been checked."""
    check_measure_names(measures, grid_names)
    variables = dict(OF_A_POLICY)
    for name, value in measures.items():
        variables |= measure_variables(name, value)
    for name, value in measures.items():
        for dimension in set(value) & {*variables, *grid_names}:
            raise ValueError(
                f"the measure {name!r} has a dimension called {dimension!r}: "
                "rename the measure or the grid name that is also called that"
            )
    return variables
