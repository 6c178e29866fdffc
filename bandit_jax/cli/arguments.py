"""The command line's options. Nothing heavy is imported here."""

import argparse
import textwrap
from typing import Any, NoReturn

from bandit_jax import __version__
from bandit_jax.cli.values import assignment, change, number, numbers, one_or_more_numbers, path

_SWITCH: dict[str, Any] = {"action": "store_true", "default": None}
_MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
_EXAMPLES = {
    "run": """\
bandit-jax run --means 0.5,0.4,0.3,0.1 --plays 2 --discount 0.7 --policy mp-ts bc-mp-ts
bandit-jax run --prior uniform --policy cbt empirical-cbt --horizon 1e5""",
    "sweep": """\
bandit-jax sweep --means-between 0.24,0 --policy mp-ts bc-mp-ts \\
    --grid K=8,12 L=2,3 discount=0.5,0.9 --store cells
bandit-jax sweep --policy cbt --grid prior=uniform,sine horizon=1e3,1e4""",
    "plot": """\
bandit-jax plot results/run.nc --out regret.pdf
bandit-jax plot cells --kind heatmap -x K -y discount --select L=3""",
    "policies": """\
bandit-jax policies
bandit-jax policies bc-mp-ts""",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, *, examples: str, **options: Any) -> None:
        super().__init__(
            epilog=f"examples:\n{textwrap.indent(examples, '  ')}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **options,
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def _add_problem(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the arms (give one)").add_argument
    add("--means", type=numbers, metavar="P,P,...", help="each arm's click rate")
    add("--means-between", type=numbers, metavar="FIRST,LAST", help="--arms evenly spaced rates")
    add("--clicks", type=path, metavar="FILE", help="a CSV click log, to fit a model to")
    add("--prior", help="infinitely many arms: uniform, sine, one-minus-cos or beta:A,B")
    add("--pool", type=path, metavar="FILE", help="a CSV table of losses, wide or long")

    add = parser.add_argument_group("the model").add_argument
    rates: dict[str, Any] = {"type": one_or_more_numbers, "metavar": "P[,P...]"}
    add("--arms", type=number, metavar="K", help="the number of arms; with --means, the first K")
    add("--plays", type=number, metavar="L", help="positions (1), or the best L of those given")
    add("--discount", **rates, help="the chance of reaching the next position (1)")
    add("--arm-discount", type=numbers, metavar="P,P,...", help="a further factor for each arm")
    add("--scanning", **_SWITCH, help="one user reads downwards")
    add("--examination", type=numbers, metavar="P,P,...", help="the position-based model's rates")
    add("--hide-examination", **_SWITCH, help="tell policies neither those rates nor their order")
    add("--stop", **rates, help="the cascade model: the chance of stopping after a click")
    add("--rewards", help="bernoulli (default), gaussian:SIGMA or beta:CONCENTRATION")
    add("--change", type=change, **_MANY, metavar="ROUND:P,P,...", help="new means from this round")
    add("--losses", help="bernoulli (default), poisson, binomial:N, exponential or gamma:SHAPE")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading --clicks or --pool").add_argument
    add("--separator", metavar="CHARACTER", help=r"if not a comma; \t is a tab")
    add("--encoding", help="if not utf-8")

    add = parser.add_argument_group("reading --clicks").add_argument
    add("--query", help="fit this query's rows")
    for role in ("item", "position", "clicks", "impressions", "query"):
        add(f"--{role}-column", metavar="NAME", help=f"if not {role!r}")
    add("--min-impressions", type=number, metavar="N", help="leave out items shown less often")
    add("--drop-bad-rows", **_SWITCH, help="and say how many")
    add("--no-shrink", **_SWITCH, help="simulate the plain maximum-likelihood rates")

    add = parser.add_argument_group("reading --pool").add_argument
    for role in ("arm", "loss"):
        add(f"--{role}-column", metavar="NAME", help=f"of a long table, if not {role!r}")
    add("--ignore-column", **_MANY, metavar="NAME", help="not an arm")
    add("--wide", **_SWITCH, help="every column is an arm, whatever it looks like")
    add("--decimal", metavar="CHARACTER", help="the decimal mark, if not a point")


def _add_experiment(parser: argparse.ArgumentParser, name: str) -> Any:
    _add_problem(parser)
    _add_reading(parser)
    add = parser.add_argument_group("the experiment").add_argument
    add(
        "--policy",
        **_MANY,
        required=True,
        metavar="LABEL[:NAME=VALUE,...]",
        help="such as mp-ts, bc-mp-ts:temperature=0.5 or mine.py:IMED; see bandit-jax policies",
    )
    add("--horizon", type=number, metavar="T", help="rounds, such as 1e5 (10000)")
    add("--runs", type=number, default=1000, help="independent runs (%(default)s)")
    add("--seed", type=number, default=0, help="(%(default)s)")
    add("--record-at", type=numbers, metavar="T,T,...", help="rounds (about 100, log-spaced)")
    add("--measure", **_MANY, metavar="NAME", help="best_set, best_slate, reward or FILE.py:NAME")
    add("--store", type=path, metavar="DIR", help="keep finished runs here, and resume from them")
    add("--keep-runs", action="store_true", help="save every run's curve")
    add("--out", type=path, default="results", metavar="DIR", help="(%(default)s)")
    add("--name", default=name, help="of the files, numbered if taken (%(default)s)")
    return add


def _add_plot(parser: argparse.ArgumentParser) -> None:
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("result", type=path, help="a .nc file, or a store")
    add("--kind", help="curve, final, heatmap, ratio, spread, pulls, or a measure's name")
    add("--x", "-x", metavar="NAME", help="the grid name along the horizontal axis")
    add("--y", "-y", metavar="NAME", help="the grid name up a heat map")
    add("--hue", metavar="NAME", help="the grid name that gets a line for each value")
    add("--measure", metavar="NAME", help="a recorded measure, in place of regret")
    add("--round", type=number, metavar="T", help="a recorded round, in place of the last")
    add("--label", type=assignment, **_MANY, metavar="NAME=TEXT", help="your own text for a name")
    add("--figsize", type=numbers, metavar="WIDTH,HEIGHT", help="in inches")
    add(
        "--select",
        type=assignment,
        **_MANY,
        default=[],
        metavar="NAME=VALUE",
        help="fix a grid name, which otherwise makes panels",
    )
    add("--policy", **_MANY, metavar="LABEL", help="draw only these")
    add("--band", choices=["mean", "quantiles", "none"], help="(mean)")
    add("--bound", action=switch, help="draw the lower bound")
    add("--logx", action=switch, help="a logarithmic horizontal axis")
    add("--logy", action=switch, help="a logarithmic vertical axis, or colour scale")
    add("--out", type=path, metavar="FILE", help="a .png, .pdf or .svg, or .tex for a table")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bandit-jax",
        description="Simulate bandit policies, and plot regret.",
        examples="\n".join(_EXAMPLES[name].splitlines()[0] for name in ("policies", "run", "plot")),
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text, examples=_EXAMPLES[name])

    _add_experiment(command("run", "Simulate policies on one problem."), "run")
    add = _add_experiment(command("sweep", "Simulate policies at every point of a grid."), "sweep")
    add(
        "--grid",
        type=assignment,
        **_MANY,
        required=True,
        metavar="NAME=V,V,...",
        help="K, L, discount, stop, rewards, prior, losses, horizon, or a policy's parameter",
    )
    _add_plot(command("plot", "Draw a saved result."))
    add = command("policies", "List the policies, with their parameters and defaults.").add_argument
    add("labels", nargs="*", metavar="LABEL", help="describe these in full; FILE.py:NAME works too")
    return parser
