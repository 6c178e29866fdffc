"""Infinite-arms rules as tuned numba loops, in float64. They share no code with the package.

Each loop is compiled for one rule, prior and family of losses. It skips runs of zeros wherever the
package does, takes a square root only when a cheaper test cannot decide, and keeps resting arms in
a heap of scores and numbers. Greedy plays the arms that have not yet lost straight from a list.
"""

from functools import cache
from math import asin, cos, floor, inf, log, log1p, pi, sqrt

import numpy as np
from numba import njit

from bandit_jax import theory
from experiments.benchmarks.numba_multiplay import inline, plain


@inline
def lower_bound(pulls, total, squares, b):
    share = 1 / pulls
    mean = total * share
    return max(mean / b, mean - b * sqrt(max(squares * share - mean * mean, 0.0) * share))


@inline
def is_under(target, pulls, total, squares, b):
    """Whether `lower_bound` is at most `target`."""
    allowed = target * pulls
    if total <= allowed or total > b * allowed:
        return total <= allowed
    return (total - allowed) ** 2 * pulls <= b * b * (squares * pulls - total * total)


@inline
def sift_up(scores, numbers, size, score, number):
    at = size
    while at and scores[(at - 1) >> 1] > score:
        scores[at], numbers[at] = scores[(at - 1) >> 1], numbers[(at - 1) >> 1]
        at = (at - 1) >> 1
    scores[at], numbers[at] = score, number


@inline
def replace_top(scores, numbers, size, score, number):
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and scores[child + 1] < scores[child]
        if scores[child] >= score:
            break
        scores[at], numbers[at] = scores[child], numbers[child]
        at = child
    scores[at], numbers[at] = score, number


@inline
def record(record_at, out, slot, t, rounds, regret, mean):
    """Fills the records that `rounds` more pulls reach, and gives the next slot and its round."""
    while slot < len(out) and record_at[slot] <= t + rounds:
        out[slot] = regret + mean * (record_at[slot] - t)
        slot += 1
    return slot, record_at[min(slot, len(out) - 1)]


def draws(prior, losses):
    """Functions for a new mean, for what `stretch` needs of it, and for pulls up to a loss."""
    sine, one_minus_cos = prior == "Sine", prior == "OneMinusCos"
    bernoulli, poisson, gamma = losses == "Bernoulli", losses == "Poisson", losses == "Gamma"

    @inline
    def new_mean(rng):
        if sine:
            return 2 / pi * asin(sqrt(rng.random()))
        if one_minus_cos:  # x and 1 - x share a density of 2 between them
            x = rng.random()
            return x if 2 * rng.random() < 1 - cos(pi * x) else 1 - x
        return rng.random()

    @inline
    def scale_of(mean):
        return -1 / log1p(-mean) if bernoulli else 1 / mean if poisson else mean

    @inline
    def stretch(rng, mean, scale):
        if gamma:  # of shape 2
            return 1, scale * (rng.standard_exponential() + rng.standard_exponential()) / 2
        if not (bernoulli or poisson):
            return 1, scale * rng.standard_exponential()
        wait, loss = min(rng.standard_exponential() * scale, 1e18), 1.0
        if poisson:  # the events in the rest of the round that holds the first
            rest = mean * (floor(wait) + 1 - wait) - rng.standard_exponential()
            while rest > 0:
                rest, loss = rest - rng.standard_exponential(), loss + 1
        return int(wait) + 1, loss

    return new_mean, scale_of, stretch


def by_stretches(rule, new_mean, scale_of, stretch):
    cbt, empirical, two_target = rule == "cbt", rule == "empirical-cbt", rule == "two-target"
    s_run, m_learning = rule.startswith("s-run"), rule == "m-learning"
    recalls_once = m_learning or rule == "s-run-recalling"

    @plain
    def play(first, second, record_at, out, rng, scores, numbers, arms):
        n, due = record_at[-1], record_at[0]
        t, slot, size, number, regret, spent = 0, 0, 0, 0, 0.0, 0.0
        mean, pulls, total, squares, tried = new_mean(rng), 0.0, 0.0, 0.0, 1
        best, best_mean, scale = inf, 0.0, scale_of(mean)
        while t < n:
            rounds, loss = stretch(rng, mean, scale)
            if t + rounds >= due:
                slot, due = record(record_at, out, slot, t, rounds, regret, mean)
            t, regret, pulls = t + rounds, regret + mean * rounds, pulls + rounds
            total, squares, spent = total + loss, squares + loss * loss, spent + loss

            keep = recall = commits = False
            if cbt:
                keep = is_under(second, pulls, total, squares, first)
            elif empirical:
                keep = is_under(min(best, spent * second), pulls, total, squares, first)
                recall = best <= spent * second
            elif two_target:
                keep = pulls - total >= (first if total == 1 else second if total == 3 else 0)
                commits = keep and total >= 3
            elif s_run or m_learning:
                recall = t >= first if m_learning else recalls_once and tried >= first
                commits = (s_run and pulls > first) or (recall and best * pulls >= 1)
                if recall and not commits:
                    mean, commits = best_mean, True
            if commits:
                record(record_at, out, slot, t, n, regret, mean)
                return
            if keep:
                continue

            if empirical:
                score = lower_bound(pulls, total, squares, first)
                arms[number, 0], arms[number, 1] = mean, pulls
                arms[number, 2], arms[number, 3] = total, squares
                if recall:
                    leaving, number = number, numbers[0]
                    replace_top(scores, numbers, size, score, leaving)
                    mean, pulls = arms[number, 0], arms[number, 1]
                    total, squares = arms[number, 2], arms[number, 3]
                else:
                    sift_up(scores, numbers, size, score, number)
                    size += 1
                best = scores[0]
            elif recalls_once and best * pulls > 1:
                best, best_mean = 1 / pulls, mean
            if not recall:
                mean, pulls, total, squares = new_mean(rng), 0.0, 0.0, 0.0
                number, tried = tried, tried + 1
            scale = scale_of(mean)

    return play


def greedy(rule, new_mean, scale_of, stretch):
    """For Bernoulli losses, and a sample of `first` arms that is smaller than the horizon."""

    @plain
    def play(first, second, record_at, out, rng, scores, numbers, arms):
        n, due, size = record_at[-1], record_at[0], int(first)
        t, slot, regret, unbeaten = 0, 0, 0.0, 0
        for number in range(size):
            mean = new_mean(rng)
            if t + 1 >= due:
                slot, due = record(record_at, out, slot, t, 1, regret, mean)
            t, regret = t + 1, regret + mean
            arms[number, 0], arms[number, 1], arms[number, 2] = mean, 1.0, 1.0
            scores[number], numbers[unbeaten] = 1.0, number
            unbeaten += rng.random() >= mean
        for i in range(unbeaten):
            mean = arms[numbers[i], 0]
            rounds, _ = stretch(rng, mean, scale_of(mean))
            if t + rounds >= due:
                slot, due = record(record_at, out, slot, t, rounds, regret, mean)
            t, regret = t + rounds, regret + mean * rounds
            arms[numbers[i], 1] += rounds
        for number in range(size):
            sift_up(scores, numbers, number, 1 / arms[number, 1], number)
        while t < n:
            number = numbers[0]
            mean, pulls, total = arms[number, 0], arms[number, 1], arms[number, 2]
            scale, rival = scale_of(mean), min(scores[1], scores[2])
            while t < n and total <= rival * pulls * (1 + 1e-12):
                rounds, _ = stretch(rng, mean, scale)
                if t + rounds >= due:
                    slot, due = record(record_at, out, slot, t, rounds, regret, mean)
                t, regret = t + rounds, regret + mean * rounds
                pulls, total = pulls + rounds, total + 1
            arms[number, 1], arms[number, 2] = pulls, total
            replace_top(scores, numbers, size, total / pulls, number)

    return play


def ucb(rule, new_mean, scale_of, stretch):
    """For Bernoulli losses. An arm's row holds what its index needs, so the scan has no root."""
    grows = rule == "ucb-air"

    @plain
    def play(first, second, record_at, out, rng, scores, numbers, arms):
        due, slot, size, regret = record_at[0], 0, 0, 0.0
        next_arm = 0.0  # the round after which UCB-AIR wants another
        for t in range(record_at[-1]):
            if t + 1 > next_arm if grows else size < first:
                at, size = size, size + 1
                scores[at], numbers[at], arms[at, 0] = new_mean(rng), 0, 0.0
                next_arm = size ** (1 / first) if grows else 0.0
            else:
                allowance, best, at = sqrt(log(t + 1)), inf, 0
                root = sqrt(allowance)
                for i in range(size):
                    index = arms[i, 1] - root * arms[i, 2] - allowance * arms[i, 3]
                    if index < best:
                        best, at = index, i
            mean = scores[at]
            if t + 1 >= due:
                slot, due = record(record_at, out, slot, t, 1, regret, mean)
            regret += mean
            numbers[at] += 1
            arms[at, 0] += rng.random() < mean
            share = 1 / numbers[at]
            x = arms[at, 0] * share
            arms[at, 1], arms[at, 2], arms[at, 3] = x, sqrt(2 * x * (1 - x) * share), 3 * share

    return play


def idealised(rule, new_mean, scale_of, stretch):
    """The target is `first` plus `second` for each arm tried."""

    @plain
    def play(first, second, record_at, out, rng, scores, numbers, arms):
        best, regret = inf, 0.0
        while best > first:
            mean = new_mean(rng)
            regret += mean * stretch(rng, mean, scale_of(mean))[0]
            best, first = min(best, mean), first + second
        out[:] = regret + best * record_at[-1]

    return play


@cache
def compiled_loop(rule, prior, losses):
    kinds = {"subsampled": greedy, "ucb": ucb, "idealised": idealised}
    play = kinds.get(rule.split("-")[0], by_stretches)(rule, *draws(prior, losses))

    @njit(nogil=True)
    def loop(first, second, record_at, runs, room, rng):
        out = np.empty((runs, len(record_at)))
        scores, numbers, arms = np.empty(room), np.empty(room, np.int32), np.empty((room, 4))
        for run in range(runs):
            play(first, second, record_at, out[run], rng, scores, numbers, arms)
        return out

    return loop


def constants(env, rule, n):
    alpha, beta = env.prior.alpha, env.prior.beta
    x, root, b = alpha / beta * n / (beta + 1), 1 / (beta + 1), max(log(log(n)), 1)
    return {
        "cbt": lambda: (b, env.bound().constant * n**-root),
        "empirical-cbt": lambda: (b, 1 / n),
        "idealised-cbt": lambda: (theory.exact_target(env.prior, env.losses, n), 0),
        "idealised-empirical-cbt": lambda: (0, theory.exploration_cost(env.prior, env.losses) / n),
        "two-target": lambda: (floor(x ** (1 / (beta + 2))), floor(3 * x**root)),
        "f-failure": lambda: (0, 0),
        "s-run": lambda: (floor(n**root + 1e-9), 0),
        "s-run-recalling": lambda: (floor(n**root + 1e-9), 0),
        "m-learning": lambda: (floor(sqrt(n) * log(n)), 0),
        "ucb-f": lambda: (floor((beta / alpha) ** root * (n * root) ** (1 - root)), 0),
        "ucb-air": lambda: (1 - root, 0),
        "subsampled-greedy": lambda: (floor(n ** (1 - root) + 1e-9), 0),
    }[rule]()


def simulate(env, rule, record_at, runs, seed=0):
    """Regret by run and recorded round, for the rule with this label and default parameters."""
    loop = compiled_loop(rule, type(env.prior).__name__, type(env.losses).__name__)
    n, rng = record_at[-1], np.random.Generator(np.random.SFC64(seed))
    first, second = map(float, constants(env, rule, n))
    return loop(first, second, np.array(record_at), runs, n + 1, rng)
