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
):
    """Run r of policy p in cell c has regret (1 + p + 10 c + r (1 + p)) √t."""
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
            arrays.append(summarise(regret, totals, keep_runs=False))
    assembly = Assembly(Layout(grid, entries, names, {"runs": runs}))
    for index, each in enumerate(arrays):
        assembly.add(index, each)
    return Result(assembly.dataset())


@pytest.fixture
def make():
    plt.switch_backend("agg")
    yield assemble
    plt.close("all")
