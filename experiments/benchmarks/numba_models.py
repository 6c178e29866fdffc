"""Other rewards, change and late feedback as a numba loop, in float64.

What depends on one arm's counts alone is kept, and computed again only when they change. The
options are constants of each compiled loop, so unused branches cost nothing. Each model's best
reward is found before the loop, once for all runs. Priors must be 1 or more.
"""

from functools import cache
from math import inf, log, sqrt

import numpy as np
from numba import njit

from experiments.benchmarks.numba_multiplay import (
    gamma,
    inline,
    kl_index,
    negative_entropy,
    offer,
    offer_with_ties,
    plain,
)

UNSEEN = 1e3


@inline
def keep_shapes(kept, earned, shows, prior, arm):
    a, b = prior[0, arm] + earned[arm] - 1 / 3, prior[1, arm] + shows[arm] - earned[arm] - 1 / 3
    kept[arm, 0], kept[arm, 1] = a, 1 / sqrt(9 * a)
    kept[arm, 2], kept[arm, 3] = b, 1 / sqrt(9 * b)


@inline
def keep_mean_and_width(kept, earned, shows, prior, arm):
    n = shows[arm]
    kept[arm, 0], kept[arm, 1] = (earned[arm] / n, 1 / sqrt(n)) if n else (UNSEEN, 0.0)


@inline
def keep_means_and_entropy(kept, earned, shows, prior, arm):
    mean = earned[arm] / max(shows[arm], 1)
    kept[arm, 0], kept[arm, 1] = mean, negative_entropy(mean)
    kept[arm, 2] = (earned[arm] + 1) / (shows[arm] + 1)


@inline
def imp_kl_ucb_slate(slates, kept, shows, leading, t, rng):
    slate, best, single, single_best = slates
    for i in range(len(shows)):
        offer_with_ties(slate[:-1], best[:-1], i, kept[i, 2], rng)
    for arm in slate[:-1]:
        leading[arm] = t
    single_best[0], log_t, cut, log_cut, log_rest = -inf, log(t), -inf, 0.0, 0.0
    for i in range(len(shows)):
        p, entropy = kept[i, 0], kept[i, 1]
        if leading[i] == t:
            continue
        if p < cut - 1e-6 and shows[i] * (entropy - p * log_cut - (1 - p) * log_rest) > log_t:
            continue  # its index cannot be the largest
        kept[i, 3] = kl_index(p, entropy, log_t / shows[i], kept[i, 3]) if shows[i] else UNSEEN
        offer_with_ties(single, single_best, i, kept[i, 3], rng)
        if single[0] == i:
            cut = min(kept[i, 3], 1 - 1e-12) + 1e-300
            log_cut, log_rest = log(cut), log(1 - cut)
    slate[-1] = single[0]


@cache
def compiled_loop(policy, rewards, timing):
    thompson, improved = policy in ("mp-ts", "discounted-ts"), policy == "imp-kl-ucb"
    normal, windowed = policy == "gaussian-ts", policy == "sliding-window-ucb"
    fades, inflates = policy == "discounted-ts", policy == "discounted-ucb"
    gaussian, beta = rewards == "Gaussian", rewards == "Beta"
    delayed, batched = timing == "delayed", timing == "batched"
    keep = keep_shapes if thompson else keep_means_and_entropy if improved else keep_mean_and_width

    @plain
    def play(problem, model_at, offset, numbers, record_at, out, rng, slates, by_arm, ring):
        means, optimum, reach, prior = problem
        spread, exploration, decay, lag = numbers
        slate, best = slates[:2]
        earned, shows, leading, kept = by_arm
        old_arms, old_rewards = ring
        arms, plays = means.shape[1], len(reach)
        regret, slot, cursor, counted, weight = 0.0, 0, 0, 0.0, 1.0
        for t in range(1, record_at[-1] + 1):
            if t == 1 or fades or (batched and cursor == 0) or weight > 1e100:
                for i in range(arms):
                    earned[i], shows[i] = earned[i] / weight, shows[i] / weight
                    keep(kept, earned, shows, prior, i)
                    if fades:
                        earned[i], shows[i] = decay * earned[i], decay * shows[i]
                weight = 1.0

            best[:] = -inf
            if thompson:
                for i in range(arms):
                    odds = gamma(kept[i, 0], kept[i, 1], rng) / gamma(kept[i, 2], kept[i, 3], rng)
                    offer(slate, best, i, odds)
            elif improved:
                imp_kl_ucb_slate(slates, kept, shows, leading, t, rng)
            else:
                rounds = max(counted, 1.0) if inflates else min(t, lag) if windowed else t
                width = 0.0 if normal else sqrt(exploration * log(rounds) * weight)
                for i in range(arms):
                    noise = exploration * rng.standard_normal() if normal else width
                    offer_with_ties(slate, best, i, kept[i, 0] + noise * kept[i, 1], rng)

            if inflates:  # new rounds weigh more, so that old ones need no update
                counted, weight = decay * counted + plays, weight / decay
            model = model_at[t - 1] + offset
            regret += optimum[model]
            for place in range(plays):
                arm, rate = slate[place], reach[place]
                mean, paid = means[model, arm], 0.0
                regret -= rate * mean
                if not gaussian and (thompson or not beta):  # a Beta reward's coin is a click
                    paid = 1.0 * (rng.random() < rate * mean)
                elif rate == 1 or rng.random() < rate:
                    if gaussian:
                        paid = mean + spread * rng.standard_normal()
                    else:
                        paid = rng.beta(spread * mean, spread * (1 - mean))
                if delayed or windowed:
                    if t > lag:
                        sign, old = -1 if windowed else 1, old_arms[cursor, place]
                        earned[old] += sign * old_rewards[cursor, place]
                        shows[old] += sign
                        keep(kept, earned, shows, prior, old)
                    old_arms[cursor, place], old_rewards[cursor, place] = arm, paid
                if not delayed:
                    earned[arm] += weight * paid
                    shows[arm] += weight
                    if not (batched or fades):
                        keep(kept, earned, shows, prior, arm)
            cursor = cursor + 1 if cursor + 1 < lag else 0
            if t == record_at[slot]:
                out[slot] = regret
                slot += 1

    @njit(nogil=True)
    def loop(problem, model_at, choices, numbers, record_at, runs, rng):
        arms, plays, lag = problem[0].shape[1], len(problem[2]), numbers[3]
        slates = np.zeros(plays, np.int64), np.zeros(plays), np.zeros(1, np.int64), np.zeros(1)
        ring = np.zeros((lag, plays), np.int64), np.zeros((lag, plays))
        out = np.empty((runs, len(record_at)))
        for run in range(runs):
            zeros, offset = np.zeros((3, arms)), int(rng.random() * choices)
            by_arm = zeros[0], zeros[1], zeros[2], np.zeros((arms, 4))
            play(problem, model_at, offset, numbers, record_at, out[run], rng, slates, by_arm, ring)
        return out

    return loop


def _models(env, horizon):
    """One model, the means of all, each round's row of those, and how many a run draws from."""
    if hasattr(env, "f"):
        means = env.f.means(np.arange(1, horizon + 1)[:, None], np)
        return env.f(1), means, np.arange(horizon), 1
    models = getattr(env, "envs", [env])
    model_at = np.searchsorted(getattr(env, "at", []), np.arange(1, horizon + 1), "right")
    choices = 1 if hasattr(env, "at") else len(models)
    return models[0], np.array([model.means for model in models]), model_at, choices


def simulate(env, policy, record_at, runs, seed=0):
    """Regret by run and recorded round. The models of `env` may differ in their means only."""
    model, means, model_at, choices = _models(env, record_at[-1])
    reach = np.array(model.examination if hasattr(model, "known") else model.discounts.rates)
    optimum = np.sort(means)[:, -len(reach) :] @ np.sort(reach)

    def setting(owner, *names):
        return next((getattr(owner, name) for name in names if hasattr(owner, name)), 1)

    lag = int(setting(policy, "rounds", "every", "window"))
    timing, policy = policy.label.split("-")[0], getattr(policy, "policy", policy)
    rewards = getattr(model, "rewards", None)
    prior = np.array([x * np.ones(model.arms) for x in getattr(policy, "prior", (1, 1))])
    numbers = (
        float(setting(rewards, "sigma", "concentration")),
        float(setting(policy, "exploration", "sigma")),
        float(setting(policy, "decay")),
        lag,
    )
    loop = compiled_loop(policy.label, type(rewards).__name__, timing)
    problem, rng = (means, optimum, reach, prior), np.random.default_rng(seed)
    return loop(problem, model_at, choices, numbers, np.array(record_at), runs, rng)
