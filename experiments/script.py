"""What every experiment shares: its options, and where its tables and pictures go."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bandit_jax as bj


def options(description, **sizes):
    """Each of `sizes` is a pair (quick, full), and becomes an option that overrides both."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--full", action="store_true", help="the full size, not the quick one")
    parser.add_argument("--out", type=Path, default=Path("out"), help="folder for the files")
    for name, (quick, full) in sizes.items():
        parser.add_argument(f"--{name}", type=int, help=f"quick: {quick:,}; full: {full:,}")
    chosen = parser.parse_args()
    for name, pair in sizes.items():
        if getattr(chosen, name) is None:
            setattr(chosen, name, pair[chosen.full])
    chosen.out.mkdir(parents=True, exist_ok=True)
    return chosen


def powers_of_ten(first, last):
    """The powers of ten from `first`, and `last`."""
    return [10**k for k in range(10) if first <= 10**k < last] + [last]


def sweep_horizons(rules, size, **axes):
    """Final regret with infinitely many arms, by horizon and by `prior` or `losses`."""
    grid = {**axes, "horizon": powers_of_ten(100, size.horizon)}
    return bj.sweep(bj.InfiniteArms, rules, grid=grid, runs=size.runs, record_at=size.horizon)


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.5g}'.format)}", flush=True)


def plot_with_conjecture(result, constant):
    """The curves, with the Lai-Robbins bound beside the tighter one that a result draws."""
    _, ax = plt.subplots(figsize=(7, 4.2), layout="constrained")
    rounds = result.data["round"].values
    ax.plot(
        rounds,
        constant * np.log(rounds),
        ":",
        color="black",
        label="Lai-Robbins bound, conjectured",
    )
    result.plot(ax=ax)
    ax.set_ylim(0, 1.05 * ax.dataLim.ymax)  # the legend's corner is empty already
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def keep(name, out, result=None):
    """Save the current figure, and `result` if there is one."""
    plt.savefig(out / f"{name}.png", dpi=130)
    plt.close()
    if result is not None:
        result.save(out / f"{name}.nc")
    print(f"wrote {out / name}.png" + " and .nc" * (result is not None))
