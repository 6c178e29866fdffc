"""How anything is timed, and how a row of the table is printed."""

import time
from functools import partial

import bandit_jax as bj
from bandit_jax._engine.recording import requested_rounds
from experiments.benchmarks import numba_infinite, numba_multiplay, numba_tuned


def once(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def warm(function, warm_up=None):
    """The better of two calls, after one that compiles."""
    (warm_up or function)()
    return min(once(function), once(function))


def ours(env, policy, horizon, runs):
    """Seconds a run through `simulate`, with its default recording."""

    def run(horizon):
        return bj.simulate(env, policy, horizon=horizon, runs=runs, progress=False)

    is_infinite = isinstance(env, bj.InfiniteArms)  # its program may depend on the horizon
    return warm(lambda: run(horizon), lambda: run(horizon if is_infinite else 1)) / runs


def numba(env, policy, horizon, runs, tuned=True):
    """Seconds a run in the fastest numba loop, recording the same rounds."""
    modules = [numba_infinite if isinstance(env, bj.InfiniteArms) else numba_multiplay]
    if tuned and isinstance(env, bj.MultiPlay) and policy.label in numba_tuned.POLICIES:
        modules.append(numba_tuned)
    rounds = requested_rounds(None, horizon)
    loops = [partial(module.simulate, env, policy.label, rounds) for module in modules]
    return min(warm(partial(loop, runs), partial(loop, 1)) for loop in loops) / runs


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= size * 0.9995 or unit == "ns":
            return f"{seconds / size:.3g} {unit}"


def row(name, time, other, target=None, against="numba"):
    """`target` is the least acceptable speed-up over `other`."""
    ratio = other / time
    verdict = (
        "" if target is None else f"{target:.3g}x" + ("" if ratio >= target else " **missed**")
    )
    print(
        f"| {name} | {duration(time)} | {against} {duration(other)} | {ratio:.2f}x | {verdict} |",
        flush=True,
    )


def limit(name, time, most=None):
    verdict = "" if most is None else duration(most) + ("" if time <= most else " **missed**")
    print(f"| {name} | {duration(time)} | | | {verdict} |", flush=True)


def heading(text):
    print(f"| **{text}** | | | | |", flush=True)
