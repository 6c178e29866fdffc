"""Other rewards, change and late feedback as a plain numba loop, in float64.

The options are constants of each compiled loop, so unused branches cost nothing. Each model's best
reward is found before the loop, once for all runs.
"""

from functools import cache
from math import inf, log, sqrt

import numpy as np
from numba import njit

from experiments.benchmarks.numba_multiplay import kl_index, offer, offer_with_ties, plain


@cache
def compiled_loop(policy, rewards, timing):
    thompson, improved = policy in ("mp-ts", "discounted-ts"), policy == "imp-kl-ucb"
    normal, windowed = policy == "gaussian-ts", policy == "sliding-window-ucb"
    decays = policy.startswith("discounted")
    gaussian, beta = rewards == "Gaussian", rewards == "Beta"
    delayed, batched = timing == "delayed", timing == "batched"

    @plain
    def play(problem, model_at, offset, numbers, record_at, out, rng, slates, by_arm, ring):
        means, optimum, reach, prior = problem
        spread, exploration, decay, lag = numbers
        slate, best, single, single_best = slates
        earned, shows, new_earned, new_shows, scratch, leading = by_arm
        old_arms, old_rewards = ring
        arms, plays = means.shape[1], len(reach)
        regret, slot, cursor, counted = 0.0, 0, 0, 0.0
        for t in range(1, record_at[-1] + 1):
            best[:] = -inf
            if thompson:
                for i in range(arms):
                    misses = max(shows[i] - earned[i], 0)
                    offer(slate, best, i, rng.beta(prior[0, i] + earned[i], prior[1, i] + misses))
            elif improved:
                for i in range(arms):
                    offer_with_ties(slate, best, i, (earned[i] + 1) / (shows[i] + 1), rng)
                for place in range(plays - 1):
                    leading[slate[place]] = t
                single_best[0], log_t = -inf, log(t)
                for i in range(arms):
                    if leading[i] != t:
                        if shows[i] > 0:
                            scratch[i] = kl_index(
                                earned[i] / shows[i], log_t / shows[i], scratch[i]
                            )
                        offer_with_ties(
                            single, single_best, i, scratch[i] if shows[i] else 1e3, rng
                        )
                slate[-1] = single[0]
            else:
                rounds = max(counted, 1.0) if decays else min(t, lag) if windowed else t
                width = 0.0 if normal else sqrt(exploration * log(rounds))
                for i in range(arms):
                    if shows[i] == 0:
                        index = 1e3
                    else:
                        noise = exploration * rng.standard_normal() if normal else width
                        index = (earned[i] + noise * sqrt(shows[i])) / shows[i]
                    offer_with_ties(slate, best, i, index, rng)

            if decays:
                counted = decay * counted + plays
                for i in range(arms):
                    earned[i] *= decay
                    shows[i] *= decay
            model = model_at[t - 1] + offset
            regret += optimum[model]
            for place in range(plays):
                arm, rate = slate[place], reach[place]
                mean, paid = means[model, arm], 0.0
                regret -= rate * mean
                if not (gaussian or beta):
                    paid = 1.0 * (rng.random() < rate * mean)
                elif rate == 1 or rng.random() < rate:
                    if gaussian:
                        paid = mean + spread * rng.standard_normal()
                    elif thompson:  # the coin alone is needed, and its chance is the mean
                        paid = 1.0 * (rng.random() < mean)
                    else:
                        paid = rng.beta(spread * mean, spread * (1 - mean))
                if delayed or windowed:
                    if t > lag:
                        sign, old = -1 if windowed else 1, old_arms[cursor, place]
                        earned[old] += sign * old_rewards[cursor, place]
                        shows[old] += sign
                    old_arms[cursor, place], old_rewards[cursor, place] = arm, paid
                if batched:
                    new_earned[arm] += paid
                    new_shows[arm] += 1
                elif not delayed:
                    earned[arm] += paid
                    shows[arm] += 1
            cursor = cursor + 1 if cursor + 1 < lag else 0
            if batched and cursor == 0:
                for i in range(arms):
                    earned[i], shows[i] = new_earned[i], new_shows[i]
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
            z, offset = np.zeros((6, arms)), int(rng.random() * choices)
            by_arm = z[0], z[1], z[2], z[3], z[4], z[5]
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
