"""What the engine adds to a plain loop: its waits, its measures and store, and its tricks."""

import importlib.util
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

import bandit_jax as bj
from experiments.benchmarks.timing import heading, limit, once, ours, row, warm
from experiments.instances import DISCOUNTED, spaced

SIX = """
import time
began = time.perf_counter()
import numpy as np, bandit_jax as bj
env = bj.MultiPlay(np.linspace(0.24, 0, 12), plays=4, discount=0.7)
policies = [bj.MPTS(), bj.BCMPTS(), bj.IMPTS(), bj.KLUCB(), bj.CUCB(), bj.Exp3M()]
{}
for runs in (200, 100, 300, 500, 1000, 2000, 3000):
    bj.simulate(env, policies, horizon=1000, runs=runs)
    print(time.perf_counter() - began)
"""


def six_policies(setup=""):
    """When the first call ended, and when six more had."""
    ends = subprocess.check_output([sys.executable, "-c", SIX.format(setup)], text=True).split()
    return float(ends[0]), float(ends[-1])


def waiting():
    heading("Waiting for the compiler; six policies, K = 12, L = 4, 1,000 rounds")
    first, last = six_policies()
    limit("six policies and 200 runs in a new process, imports included", first)
    row("six more calls, with 100 to 3,000 runs", last - first, first, 1 / 1.5, "the first")
    with tempfile.TemporaryDirectory() as folder:
        *_, (cached, _) = (six_policies(f"bj.keep_compiled_programs({folder!r})") for _ in "12")
    row("the first call, with `keep_compiled_programs`", cached, first, against="without")
    simulate = partial(bj.simulate, horizon=10, runs=16, progress=False)
    simulate(DISCOUNTED, bj.Oracle())
    limit(
        "mp-ts, K = 200, L = 100, first call",
        once(partial(simulate, spaced(200, 100), bj.MPTS())),
        5,
    )
    few, many = (
        warm(partial(simulate, DISCOUNTED, [bj.CUCB(c) for c in np.linspace(1, 2, count)])) / count
        for count in (400, 4000)
    )
    row("each of 4,000 policies", many, few, 1 / 1.5, "each of 400")


def users_copy(policy):
    """The same policy, from its file's text run as a module outside the package."""
    source = sys.modules[type(policy).__module__].__file__
    spec = importlib.util.spec_from_file_location("copied", source)
    sys.modules["copied"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, type(policy).__name__)()


def features():
    heading("Measures, the store, users' copies and plain mode; discounted instance, 2,048 runs")
    simulate = partial(bj.simulate, DISCOUNTED, bj.BCMPTS(), horizon=10_000, progress=False)
    measured = partial(simulate, runs=2048, measure={"right": bj.measures.best_set})
    row(
        "bc-mp-ts with `best_set`",
        warm(measured),
        warm(partial(simulate, runs=2048)),
        1 / 1.1,
        "without",
    )
    with tempfile.TemporaryDirectory() as folder:
        first, more = (once(partial(simulate, runs=runs, store=folder)) for runs in (8000, 8400))
    row("8,400 runs after 8,000 in a store", more, first, 4, "the 8,000")
    for kind in (
        bj.BCMPTS,
        bj.KLUCB,
        bj.Exp3M,
        bj.SoftElim,
        bj.PBMPIE,
        bj.TopRank,
        bj.EpsilonGreedy,
    ):
        times = (ours(DISCOUNTED, p, 20_000, 2048) / 20_000 for p in (users_copy(kind()), kind()))
        row(f"a user's copy of {kind.label}, a round of a run", *times, 1 / 1.3, "built in")
    for policy in (bj.BCMPTS(), bj.CUCB()):
        fast = ours(DISCOUNTED, policy, 1024, 2048) / 1024
        with bj.plain_mode():
            plain = ours(DISCOUNTED, policy, 1024, 2048) / 1024
        row(f"{policy.label}, a round of a run", fast, plain, against="plain mode")
