"""Results with known numbers, assembled without simulating."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pytest

from bandit_jax.protocols.bounds import Bound
from bandit_jax.results.assembly import Assembly, Entry, Layout
from bandit_jax.results.result import Result
from bandit_jax.results.statistics import summarise

LOGARITHMIC = Bound("bound (7)", "conjectured", 2.0)


def assemble(
    policies=("mp-ts", "bc-mp-ts"),
    grid=None,
    *,
    horizon=100,
    runs=5,
    bound=LOGARITHMIC,
    empty=(),
    names=("a", "b", "c"),
    measures=(),
    keep_runs=False,
):
    """Run r of policy p in cell c has regret (1 + p + 10 c + r (1 + p)) √t.

    `measures` picks among "right", which is true where r ≤ p or from round 10 on; "last", which is
    2²⁴ + 1 + r + p; and "pulls", which is (a + r) t for arm a.
    """
    grid, entries, arrays = grid or {}, [], []
    for cell, place in enumerate(itertools.product(*(range(len(v)) for v in grid.values()))):
        point = {name: values[i] for (name, values), i in zip(grid.items(), place, strict=True)}
        last = point.get("horizon", horizon)
        rounds = np.unique(np.geomspace(1, last, 5).round().astype(int))
        for p, label in enumerate(() if place in empty else policies):
            has_curve = not label.startswith("idealised")
            entries.append(Entry(label, place, "{}", has_curve, last, rounds, "{}", bound))
            regret = np.outer(np.sqrt(rounds), 1 + p + 10 * cell + np.arange(runs) * (1 + p))
            totals = {"arms_tried": np.array(7.0 * runs)}
            if names:
                pulls = np.arange(len(names)) * float(runs)
                totals = {"pulls": pulls, "effective_pulls": pulls / 2}
            t, r = np.meshgrid(rounds, np.arange(runs), indexing="ij")
            values = {
                "right": (r <= p) | (t >= 10),
                "last": np.int32(2**24 + 1 + r + p),
                "pulls": np.float32([(a + r) * t for a in range(3)]).swapaxes(0, 1),
            }
            arrays.append(summarise(regret, totals, keep_runs, {m: values[m] for m in measures}))
    dimensions = {name: ("arm",) if name == "pulls" else () for name in measures}
    assembly = Assembly(Layout(grid, entries, names, {"runs": runs, "seed": "0"}, dimensions))
    for index, each in enumerate(arrays):
        assembly.add(index, each)
    return Result(assembly.dataset())


@pytest.fixture
def make():
    plt.switch_backend("agg")
    yield assemble
    plt.close("all")
