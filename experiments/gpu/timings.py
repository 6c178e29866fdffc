"""One timing of the GPU job: python -m experiments.gpu.timings NAME full|tiny LOCK_FILE"""

import contextlib
import fcntl
import sys
import time
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

import bandit_jax as bj
from experiments.benchmarks import batched
from experiments.gpu.choices import LAYOUTS, as_on_a_gpu
from experiments.instances import DISCOUNTED, spaced


class Bench(NamedTuple):
    is_tiny: bool
    lock: str

    @contextlib.contextmanager
    def _card(self, mode):
        with open(self.lock) as file:
            fcntl.flock(file, mode)
            yield

    def seconds(self, function, horizon, runs):
        """The better of two calls alone on the card, after one that compiles, and the
        horizon times the runs."""
        horizon, runs = (20, 32) if self.is_tiny else (horizon, runs)
        with self._card(fcntl.LOCK_SH):
            function(horizon=horizon, runs=runs)
        times = []
        with self._card(fcntl.LOCK_EX):
            for _ in range(2):
                began = time.perf_counter()
                function(horizon=horizon, runs=runs)
                times.append(time.perf_counter() - began)
        return min(times), horizon * runs

    def rate(self, function, horizon, runs):
        seconds, rounds = self.seconds(function, horizon, runs)
        return rounds / seconds


def simulating(env, policies):
    return partial(bj.simulate, env, policies, progress=False)


def row(case, result, target=""):
    print(f"| {case} | {result} | {target} |")


def choice(bench, case, runs, env=DISCOUNTED, policy=None, **settings):
    with as_on_a_gpu(**settings):
        rate = bench.rate(simulating(env, policy or bj.BCMPTS()), 20_000, runs)
    row(f"{case}, {runs:,} runs", f"{rate:.2e} rounds a second")


def against_plain_jax(bench):
    def plain(horizon, runs):
        return jax.block_until_ready(batched.jax_thompson(DISCOUNTED, "mp-ts", horizon, runs))

    with as_on_a_gpu():
        ours = bench.rate(simulating(DISCOUNTED, bj.MPTS()), 20_000, 2**18)
    row("mp-ts against plain JAX", f"{ours / bench.rate(plain, 200, 2**18):.1f}x", "20x")


def figure_4(bench, case, **settings):
    with as_on_a_gpu(**settings):
        seconds, _ = bench.seconds(simulating(DISCOUNTED, [bj.MPTS(), bj.BCMPTS()]), 10**5, 10**4)
    row(f"Figure 4, once compiled, {case}", f"{seconds:.2f} s", "2 s")


def wide_sweep(bench):
    grid = {"discount": np.linspace(0.5, 0.99, 2 if bench.is_tiny else 40)}
    sweep = partial(bj.sweep, spaced, bj.BCMPTS(), grid=grid, progress=False)
    with as_on_a_gpu():
        rate = len(grid["discount"]) * bench.rate(sweep, 10**5, 10**4)
    row("a wide sweep", f"{rate:.2e} rounds a second", "5e9 on an H100")


def infinite_arms(bench, rule):
    with as_on_a_gpu():
        seconds, _ = bench.seconds(simulating(bj.InfiniteArms(), rule), 10**4, 20_000)
    row(f"{rule.label}, 20,000 runs of 10,000 rounds", f"{seconds:.2f} s")


WIDE, FUSED, ARRAYS = 2**18, LAYOUTS["fused"], LAYOUTS["arrays"]
TIMINGS = {
    "plain-jax": against_plain_jax,
    "figure-4": partial(figure_4, case="as shipped"),
    "sweep": wide_sweep,
    "figure-4-arrays": partial(figure_4, case="arrays", **ARRAYS),
    "figure-4-no-buffers": partial(figure_4, case="XLA's own command buffers", command_buffers={}),
    **{
        f"{layout}-{runs}": partial(choice, case=layout, runs=runs, **settings)
        for runs in (1024, WIDE)
        for layout, settings in LAYOUTS.items()
    },
    **{
        f"{layout}-cucb": partial(
            choice,
            case=f"{layout}, CUCB on 16 arms",
            runs=WIDE // 2,
            env=spaced(16, 4),
            policy=bj.CUCB(),
            **settings,
        )
        for layout, settings in LAYOUTS.items()
    },
    **{
        f"rounds-{n}": partial(
            choice, case=f"{n} rounds a kernel", runs=WIDE, fused_rounds=n, **FUSED
        )
        for n in (2, 32)
    },
    **{
        f"block-{n}": partial(
            choice, case=f"blocks of 2^{n} arms × runs", runs=WIDE, block_elements=2**n, **FUSED
        )
        for n in (19, 23)
    },
    "cbt": partial(infinite_arms, rule=bj.CBT()),
    "empirical-cbt": partial(infinite_arms, rule=bj.EmpiricalCBT()),
}

if __name__ == "__main__":
    name, size, lock = sys.argv[1:]
    TIMINGS[name](Bench(size == "tiny", lock))
