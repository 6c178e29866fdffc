"""Other rewards, change and late feedback in plain NumPy. No code is shared with the package.

In every round, a rule computes its statistics afresh from all the rounds that it may see.
"""

import numpy as np

from tests.multiplay.plain_numpy import bisect, kl


class Past:
    """`shown`, `reach`, `paid` and `coins` are indexed by round, run and arm."""

    def __init__(self, horizon, runs, arms):
        self.shown, self.reach, self.paid, self.coins = np.zeros((4, horizon, runs, arms))
        self.rng, self.t, self.seen, self.plays = np.random.default_rng(2), 0, 0, 0

    def sum(self, values, decay=1.0, window=np.inf):
        age = np.arange(self.seen)[::-1]
        return np.tensordot(decay**age * (age < window), values[: self.seen], 1)

    def rank(self, scores):
        return np.lexsort((self.rng.random(scores.shape), -scores))

    def index(self, formula, **memory):
        n = self.sum(self.shown, **memory)
        safe = np.where(n > 0, n, 1)
        return np.where(n > 0, formula(self.sum(self.paid, **memory) / safe, safe), np.inf)


def thompson(p, prior=(1, 1), decay=1.0, corrected=False):
    clicks, draws = p.sum(p.coins, decay), p.sum(p.reach if corrected else p.shown, decay)
    return p.rank(p.rng.beta(prior[0] + clicks, prior[1] + np.maximum(draws - clicks, 0)))


def gaussian_ts(p, sigma):
    return p.rank(p.index(lambda mean, n: p.rng.normal(mean, sigma / np.sqrt(n))))


def ucb(p, c=1.5, window=np.inf):
    budget = c * np.log(min(p.t, window))
    return p.rank(p.index(lambda mean, n: mean + np.sqrt(budget / n), window=window))


def discounted_ucb(p, decay, c):
    budget = c * np.log(np.maximum(p.sum(p.shown, decay).sum(1, keepdims=True), 1))
    return p.rank(p.index(lambda mean, n: mean + np.sqrt(budget / n), decay=decay))


def _kl_index(p):
    return p.index(lambda mean, n: bisect(lambda q: n * kl(mean, q) <= np.log(p.t), mean, 1, 20))


def kl_ucb(p):
    return p.rank(_kl_index(p))


def imp_kl_ucb(p):
    leaders = p.rank((p.sum(p.paid) + 1) / (p.sum(p.shown) + 1))[:, : p.plays - 1]
    index = _kl_index(p)
    np.put_along_axis(index, leaders, -np.inf, 1)
    return np.hstack([leaders, p.rank(index)])


def bernoulli(rng, means):
    return 1.0 * (rng.random(means.shape) < means)


def gaussian(sigma):
    return lambda rng, means: rng.normal(means, sigma)


def beta(concentration):
    return lambda rng, means: rng.beta(concentration * means, concentration * (1 - means))


def regret(rule, means_at, reach_at, horizon, runs, pays=bernoulli, seen=lambda t: t - 1):
    """Regret by round and run. In round t, the rule sees the first `seen(t)` rounds."""
    past, run, gaps = Past(horizon, runs, np.shape(means_at(1))[-1]), np.c_[:runs], []
    for t in range(1, horizon + 1):
        means, reach = np.broadcast_to(means_at(t), past.shown[0].shape), np.array(reach_at(t))
        past.t, past.seen, past.plays = t, max(seen(t), 0), len(reach)
        slate = rule(past)[:, : len(reach)]
        paid = pays(past.rng, means[run, slate]) * (past.rng.random(slate.shape) < reach)
        at = t - 1, run, slate
        past.shown[at], past.reach[at], past.paid[at] = 1, reach, paid
        past.coins[at] = past.rng.random(slate.shape) < paid
        best = np.sort(means)[:, -len(reach) :] @ np.sort(reach)
        gaps.append(best - means[run, slate] @ reach)
    return np.cumsum(gaps, axis=0)
