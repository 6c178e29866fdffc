"""Thompson sampling and KL-UCB as an expert would write them in numba: one loop for each job.

Thompson sampling keeps the gamma sampler's constants between updates, and ranks by odds.
KL-UCB solves an index only where it can enter the slate. They share no code with the package.
"""

from functools import cache
from math import log, sqrt

import numpy as np
from numba import njit

from experiments.benchmarks import numba_slates
from experiments.benchmarks.numba_multiplay import (
    FAST,
    gamma,
    kl_index,
    negative_entropy,
    offer,
    plain,
)

POLICIES = ("mp-ts", "bc-mp-ts", "kl-ucb")


@cache
def thompson_loop(corrected, optimiser):
    """With no `optimiser`, the discounts depend on the position alone."""
    by_position, choose = optimiser is None, optimiser or numba_slates.by_arm

    @plain
    def play(means, rates, table, optimum, record_at, out, rng, slate, best, state, room):
        arms, plays = len(means), len(slate)
        misses, theta, d, c = state
        regret, slot = 0.0, 0
        for t in range(1, record_at[-1] + 1):
            best[:] = -1.0
            for i in range(arms):
                x, y = gamma(d[i, 0], c[i, 0], rng), gamma(d[i, 1], c[i, 1], rng)
                if by_position:
                    offer(slate, best, i, x / y)
                else:
                    theta[i] = x / (x + y)
            if not by_position:
                choose(theta, table, slate, room)
            regret, reach = regret + optimum, 1.0
            for place in range(plays):
                i = slate[place]
                if by_position:
                    reach = rates[place]
                elif place:
                    reach *= table[place - 1, slate[place - 1]]
                regret -= reach * means[i]
                misses[i] += reach if corrected else 1.0
                if rng.random() < reach * means[i]:
                    misses[i] -= 1
                    d[i, 0] += 1
                    c[i, 0] = 1 / sqrt(9 * d[i, 0])
                d[i, 1] = 2 / 3 + max(misses[i], 0.0)
                c[i, 1] = 1 / sqrt(9 * d[i, 1])
            if t == record_at[slot]:
                out[slot] = regret
                slot += 1

    @njit(nogil=True)
    def loop(means, rates, table, optimum, record_at, runs, rng):
        arms, plays = len(means), len(rates)
        slate, best = np.empty(plays, np.int64), np.empty(plays)
        out, room = np.empty((runs, len(record_at))), numba_slates.room(arms, plays)
        for run in range(runs):
            d, c = np.full((arms, 2), 2 / 3), np.full((arms, 2), 6**-0.5)
            state = np.zeros(arms), np.zeros(arms), d, c
            play(means, rates, table, optimum, record_at, out[run], rng, slate, best, state, room)
        return out

    return loop


@njit(nogil=True, fastmath=FAST, error_model="numpy")
def kl_ucb_loop(means, rates, table, optimum, record_at, runs, rng):
    arms, plays = len(means), len(rates)
    slate, best, order = np.empty(plays, np.int64), np.empty(plays), np.arange(arms)
    out = np.empty((runs, len(record_at)))
    for run in range(runs):
        clicks, n, entropy, last = np.zeros(arms), np.zeros(arms), np.zeros(arms), np.zeros(arms)
        for k in range(arms):
            other = int(rng.random() * (k + 1))
            order[k], order[other] = order[other], order[k]
        regret, slot = 0.0, 0
        for t in range(1, record_at[-1] + 1):
            best[:] = -1.0
            budget, cut, log_cut, log_rest = log(t), -1.0, 0.0, 0.0
            for k in range(arms):
                i = order[k]
                p = clicks[i] / max(n[i], 1)
                if n[i] == 0 or p == 1:
                    q = 1.0 + (n[i] == 0)
                elif cut >= 1 or (
                    p < cut and n[i] * (entropy[i] - p * log_cut - (1 - p) * log_rest) >= budget
                ):
                    continue
                else:
                    q = last[i] = kl_index(p, entropy[i], budget / n[i], last[i])
                if q > best[-1]:
                    offer(slate, best, i, q)
                    cut = best[-1]
                    if 0 < cut < 1:
                        log_cut, log_rest = log(cut), log(1 - cut)
            regret += optimum
            for place in range(plays):
                i = slate[place]
                regret -= rates[place] * means[i]
                n[i] += 1
                clicks[i] += rng.random() < rates[place] * means[i]
                p = clicks[i] / n[i]
                entropy[i] = negative_entropy(p)
            if t % 64 == 0:  # likely leaders first, so that the cut rises early; ties stay random
                for k in range(1, arms):
                    while k and last[order[k]] > last[order[k - 1]]:
                        order[k], order[k - 1], k = order[k - 1], order[k], k - 1
            if t == record_at[slot]:
                out[run, slot] = regret
                slot += 1
    return out


def simulate(env, policy, record_at, runs, seed=0):
    """Regret by run and recorded round on a `MultiPlay`, for a label in `POLICIES`.

    Only "bc-mp-ts" takes discounts that depend on the arm.
    """
    means, discounts, best = np.array(env.means), env.discounts, np.array(env.best_slate())
    table, optimiser = np.array(getattr(discounts, "table", [[1.0]])), None
    if hasattr(discounts, "table"):
        optimiser = numba_slates.by_arm if discounts.same_rows else numba_slates.search(env.plays)
    if policy not in POLICIES or (optimiser and policy != "bc-mp-ts"):
        raise ValueError(f"there is no tuned loop for {policy} on this model")
    loop = kl_ucb_loop if policy == "kl-ucb" else thompson_loop(policy == "bc-mp-ts", optimiser)
    rates, rng = np.array(discounts.reach(best)), np.random.default_rng(seed)
    return loop(means, rates, table, rates @ means[best], np.array(record_at), runs, rng)
