"""Thompson sampling with its quiet rounds skipped, against the same call with `skip=False`."""

from functools import partial

import bandit_jax as bj
from bandit_jax.multiplay.skipping.coverage import SHORTEST_HORIZON
from experiments.benchmarks.timing import heading, once, row
from experiments.instances import DISCOUNTED, SCENARIO_1, SCENARIO_2

GAINS = {10**6: 5, 10**7: 30, 10**9: 500}
CASES = {
    "bc-mp-ts, discounted": (DISCOUNTED, bj.BCMPTS()),
    "mp-ts, scenario 1": (SCENARIO_1, bj.MPTS()),
    "mp-ts, scenario 2": (SCENARIO_2, bj.MPTS()),
}
NO_HELP = {
    "tied marginal arms": bj.MultiPlay([0.7, 0.6, 0.6, 0.4, 0.3], plays=2),
    "gaps of 0.001": bj.MultiPlay([0.504, 0.503, 0.502, 0.501, 0.5], plays=2),
}


def _seconds(env, policy, horizon, runs, skip):
    """The better of two calls. The first may compile."""
    env = bj.MultiPlay(env.means, env.plays, env.discount, skip=skip)
    call = partial(bj.simulate, env, policy, horizon=horizon, runs=runs, progress=False)
    return min(once(call), once(call))


def skipping(gains=GAINS, runs=1024, stepped_rounds=50_000, horizon=SHORTEST_HORIZON):
    heading(f"Skipping: a run, of {runs:,}; skip=False is scaled from {stepped_rounds:,} rounds")
    for name, case in CASES.items():
        a_round = _seconds(*case, stepped_rounds, runs, False) / stepped_rounds / runs
        for rounds, gain in gains.items():
            time = _seconds(*case, rounds, runs, True) / runs
            row(f"{name}, {rounds:,} rounds", time, a_round * rounds, gain, "skip=False")

    heading(f"Where skipping cannot help: a call of {horizon:,} rounds")
    for name, env in NO_HELP.items():
        for count in sorted({min(16, runs), min(64, runs), runs}):
            on, off = (_seconds(env, bj.MPTS(), horizon, count, skip) for skip in (True, False))
            row(f"{name}, {count:,} runs", on, off, 1 / 1.15, "skip=False")
