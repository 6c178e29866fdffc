"""BC-MP-TS with discounts that depend on the arm, beside a numba loop with the same optimiser."""

from functools import partial

import numpy as np

import bandit_jax as bj
from bandit_jax._engine.recording import requested_rounds
from experiments.benchmarks import numba_tuned
from experiments.benchmarks.timing import heading, limit, once, ours, row, warm


def discounts(horizon=1000, runs=1024):
    heading(f"BC-MP-TS with discounts by arm: a round of a run; {horizon:,} rounds, {runs:,} runs")
    rng, few = np.random.default_rng(0), max(runs // 8, 1)
    for K, L in ((9, 3), (20, 5)):
        means = rng.random(K)
        forms = {"by arm": (1.0, rng.random(K)), "table": (rng.random((L - 1, K)), None)}
        for name, form in forms.items():
            env = bj.MultiPlay(means, L, *form)
            loop = partial(numba_tuned.simulate, env, "bc-mp-ts", requested_rounds(None, horizon))
            other = warm(partial(loop, few), partial(loop, 1)) / few / horizon
            time = ours(env, bj.BCMPTS(), horizon, runs) / horizon
            row(f"{name}, K = {K}, L = {L}", time, other, 2, "tuned numba")
    env = bj.MultiPlay(rng.random(100), 5, rng.random(4), rng.random(100))
    limit("exact best slate, K = 100, L = 5, product form", once(env.best_slate), 5)
