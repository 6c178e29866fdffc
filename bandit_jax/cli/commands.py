"""What each command does."""

from argparse import Namespace
from typing import Any

import bandit_jax as bj
from bandit_jax.cli.listing import in_full, overview
from bandit_jax.cli.outputs import require_writable, save_plot, save_result
from bandit_jax.cli.policies import choose_policies
from bandit_jax.cli.problems import GRID_OPTIONS, Problem, given
from bandit_jax.cli.user_files import UserFiles
from bandit_jax.cli.values import axis, number

_DEFAULT_HORIZON = 10_000
_MEASURES = ("best_set", "best_slate", "reward")
_DRAWING = ("kind", "x", "y", "hue", "band", "bound", "logx", "logy", "figsize")


def _measure(text: str, files: UserFiles) -> tuple[str, Any]:
    if (found := files.find(text)) and not found.rest:
        return found.name, found.value
    if (name := text.replace("-", "_")) not in _MEASURES:
        raise ValueError(
            f"--measure is {text!r}, but must be {', '.join(_MEASURES)} or FILE.py:NAME"
        )
    return name, getattr(bj.measures, name)


def _settings(args: Namespace, grid: dict[str, Any], files: UserFiles) -> dict[str, Any]:
    names = ("horizon", "runs", "seed", "record_at", "keep_runs", "store")
    settings = {name: getattr(args, name) for name in names}
    if args.measure:
        settings["measure"] = dict(_measure(text, files) for text in args.measure)
        if len(settings["measure"]) < len(args.measure):
            raise ValueError("two measures have one name")
    if args.horizon is None and "horizon" not in grid:
        settings["horizon"] = _DEFAULT_HORIZON
    return settings


def _report(result: "bj.Result", args: Namespace) -> None:
    path = save_result(result, args.out, args.name)
    print(f"{result}\n\nwrote {path}")
    if result.grid:
        result.to_csv(path.with_suffix(".csv"), "final")
        print(f"wrote {path.with_suffix('.csv')}")
    try:
        save_plot(result, path.with_suffix(".png"))
    except ValueError as error:
        print(f"no picture, since {error} with bandit-jax plot --select")
    else:
        print(f"wrote {path.with_suffix('.png')}")


def run(args: Namespace) -> None:
    bj.keep_compiled_programs()
    files = UserFiles()
    chosen = choose_policies(args.policy, files)
    policies = {label: choice.build({}) for label, choice in chosen.items()}
    env = Problem(vars(args), {}).at()
    require_writable(args.out, args.name)
    _report(bj.simulate(env, policies, **_settings(args, {}, files)), args)


def sweep(args: Namespace) -> None:
    bj.keep_compiled_programs()
    files, grid = UserFiles(), {}
    choices = choose_policies(args.policy, files)
    for name, values in args.grid:
        if name in grid:
            raise ValueError(f"the grid name {name} is given twice")
        grid[name] = axis(values)

    problem = Problem(vars(args), grid)
    for name in grid:
        is_parameter = any(choice.leaves_open(name) for choice in choices.values())
        if not is_parameter and name not in (*problem.swept, "horizon"):
            raise ValueError(
                f"the grid name {name!r} must be the horizon, a part of this model (from "
                f"{', '.join(GRID_OPTIONS)}), or a parameter that one of the policies leaves open"
            )

    def policies_at(**point: Any) -> dict[str, Any]:
        swept = {name: point[name] for name in grid if name not in problem.swept}
        return {label: choice.build(swept) for label, choice in choices.items()}

    require_writable(args.out, args.name)
    result = bj.sweep(problem.at, policies_at, grid=grid, **_settings(args, grid, files))
    _report(result, args)


def plot(args: Namespace) -> None:
    result = bj.load(args.result)
    if args.policy:
        result = result.sel(policy=args.policy)
    for name, text in args.select:
        is_numeric = name in result.grid and result.data[name].dtype.kind in "iuf"
        result = result.sel(**{name: number(text) if is_numeric else text})
    source = args.result.resolve()
    path = args.out or source.with_name(f"{source.stem}-{args.kind or 'plot'}.png")
    shown = given(vars(args), ("measure", "round"))
    if args.label:
        shown["labels"] = dict(args.label)
    drawn = given(vars(args), _DRAWING)
    if path.suffix != ".tex":
        if drawn.get("band") == "none":
            drawn["band"] = None
        save_plot(result, path, **shown, **drawn)
    elif drawn:
        raise ValueError(f"--{next(iter(drawn))} is for pictures, but {path} is a table")
    else:
        result.to_latex(path, **shown)
    print(f"wrote {path}")


def policies(args: Namespace) -> None:
    print("\n\n".join(map(in_full, choose_policies(args.labels).values())) or overview())
