"""The ways in which users call the package."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax

import bandit_jax as bj
from bandit_jax._engine.recording import requested_rounds
from bandit_jax._support.limits import usable_cores
from experiments.benchmarks import numba_multiplay
from experiments.benchmarks.timing import heading, limit, numba, once, ours, row, warm
from experiments.instances import DISCOUNTED, spaced
from experiments.own_policy import MyThompson

GRID = {"K": [8, 12, 20, 32, 50], "L": [2, 3, 5], "discount": [0.5, 0.7, 0.9, 1.0]}
PAIR = [bj.MPTS(), bj.BCMPTS()]


def python(*arguments):
    return warm(
        lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    )


def calls():
    heading("Interfaces, on the discounted instance: a round of a run unless it is a whole call")
    T, runs, policy = 5000, 2048, bj.MPTS()
    built_in, loop = ours(DISCOUNTED, policy, T, runs) / T, numba(DISCOUNTED, policy, T, 128) / T
    row(
        "a user's Thompson policy",
        ours(DISCOUNTED, MyThompson(), T, runs) / T,
        built_in,
        1 / 1.5,
        "mp-ts",
    )

    play = jax.jit(
        jax.vmap(lambda key: bj.rollout(DISCOUNTED, policy, key, horizon=T).final_regret)
    )
    keys = bj.run_keys(0, runs)
    row(
        "mp-ts, `jit(vmap(rollout))`",
        warm(lambda: play(keys).block_until_ready()) / T / runs,
        loop,
        2,
    )
    row(
        "mp-ts, 100 rounds, 100,000 runs",
        ours(DISCOUNTED, policy, 100, 100_000) / 100,
        numba(DISCOUNTED, policy, 100, 5000) / 100,
        2,
    )
    stepped = bj.MultiPlay(DISCOUNTED.means, DISCOUNTED.plays, DISCOUNTED.discount, skip=False)
    for alone in (policy, bj.CUCB()):
        times = (timer(stepped, alone, 500_000, 1) / 500_000 for timer in (ours, numba))
        row(f"{alone.label}, a single run", *times, 1 / 4)

    discounts = (0.9 - 0.01 * i for i in itertools.count())
    for name, repeated in (("mp-ts", policy), ("a user's policy", MyThompson())):
        call = warm(
            lambda p=repeated: bj.simulate(spaced(discount=next(discounts)), p, horizon=10, runs=16)
        )
        limit(f"a repeated `simulate` with new numbers, {name}", call, 0.02)
    imported = python("-c", "import jax, bandit_jax as bj; bj.simulate, bj.MultiPlay, bj.MPTS")
    limit(
        "importing the package and `simulate`, beyond JAX",
        imported - python("-c", "import jax"),
        0.5,
    )
    limit("`bandit-jax --help`", python("-m", "bandit_jax", "--help"), 0.5)


def one_rate():
    print(ours(DISCOUNTED, bj.BCMPTS(), 10_000, 4096) / 10_000)


def cores():
    heading("Two cores")
    command = [sys.executable, "-m", "experiments.benchmarks", "--in-process", "one_rate"]
    one, two = (float(subprocess.check_output([*command, "--cores", n])) for n in "12")
    row("bc-mp-ts, a round of a run", two, one, 1.7, "one core")


def sweep():
    def loops():
        def cell(job):
            point, policy = job
            numba_multiplay.simulate(
                spaced(*point), policy.label, requested_rounds(None, 5000), 500
            )

        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(cell, itertools.product(itertools.product(*GRID.values()), PAIR)))

    time = once(lambda: bj.sweep(spaced, PAIR, grid=GRID, horizon=5000, runs=500, progress=False))
    row("a sweep of 60 cells and 15 shapes, from cold", time, once(loops), 2)
