"""Runs checked pull by pull: against plain Python on the same losses, and through measures."""

import math
from functools import cache

import jax
import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax._engine.joining import make_game
from bandit_jax.random.bits import child, words

HORIZON, RUNS = 3000, 24
KEYS = bj.run_keys(0, RUNS)
RARELY_GOOD = bj.InfiniteArms(bj.priors.OneMinusCos())  # hundreds of arms, so several pages
CONTINUOUS = bj.InfiniteArms(losses=bj.losses.Exponential())


@cache
def traces(env, rule):
    return jax.device_get(
        jax.jit(jax.vmap(lambda key: bj.trace(env, rule, key, horizon=HORIZON)))(KEYS)
    )


def stretches(game, key, waits):
    """The function from an arm's number and its draws so far to its mean, pulls and loss."""

    @jax.jit
    def from_draw(number, draws, waits):
        dealer, run_key = game.dealer, child(words(key), 0)
        held = dealer.blank(number, False)._replace(draws=draws)
        source = dealer.source_of(run_key, number)
        return dealer.window(1, run_key, held, source, False, waits)[1].stretch

    def stretch(number, draws, tried):
        mean, pulls, loss = from_draw(number, draws, waits(tried))
        return mean.item(), 1 if pulls is None else pulls.item(), 1 if loss is None else loss.item()

    return stretch


def empirical_cbt(pulls, total, squares):
    b, mean = math.log(math.log(HORIZON)), total / pulls
    return max(mean / b, mean - b * math.sqrt(max(squares / pulls - mean**2, 0) / pulls))


def plain_run(stretch, score, wants_new):
    """The arm pulled in each round, by a search of all the arms after every stretch."""
    arms, scores, pulled, current = [], [], [], 0
    while len(pulled) < HORIZON:
        if current == len(arms):
            arms.append(np.zeros(4))
            scores.append(0.0)
        _, pulls, loss = stretch(current, int(arms[current][3]), len(arms))
        pulled += [current] * min(pulls, HORIZON)
        arms[current] += pulls, loss, loss**2, 1
        scores[current] = score(*arms[current][:3])
        if wants_new(min(scores), sum(arm[1] for arm in arms), len(arms)):
            current = len(arms)
        elif scores[current] > min(scores):
            current = int(np.argmin(scores))
    return pulled[:HORIZON]


@pytest.mark.parametrize("env", [RARELY_GOOD, CONTINUOUS])
def test_empirical_cbt_recalls_exactly_the_arms_of_its_rule(env):
    game, recalls = make_game(env, bj.EmpiricalCBT(), HORIZON), 0
    for key, arms in zip(KEYS[:3], traces(env, bj.EmpiricalCBT()).arm, strict=False):
        stretch = stretches(game, key, lambda tried: True)
        plain = plain_run(stretch, empirical_cbt, lambda best, loss, _: best > loss / HORIZON)
        np.testing.assert_array_equal(arms, plain)
        recalls += (np.diff(arms) < 0).sum()
    assert recalls > 5


def test_greedy_recalls_exactly_the_arms_of_its_rule():
    rule = bj.SubsampledGreedy(300)
    game = make_game(RARELY_GOOD, rule, HORIZON)
    for key, arms in zip(KEYS[:3], traces(RARELY_GOOD, rule).arm, strict=False):
        stretch = stretches(game, key, lambda tried: tried >= 300)
        plain = plain_run(stretch, lambda n, total, _: total / n, lambda *seen: seen[2] < 300)
        np.testing.assert_array_equal(arms, plain)


@pytest.mark.parametrize(
    ("env", "rule"),
    [
        (RARELY_GOOD, bj.EmpiricalCBT()),
        (CONTINUOUS, bj.EmpiricalCBT()),
        (RARELY_GOOD, bj.MLearning()),
        (bj.InfiniteArms(), bj.UCBAIR()),
    ],
)
def test_the_fields_of_a_trace_agree_with_each_other(env, rule):
    steps = traces(env, rule)
    np.testing.assert_array_equal(steps.t[0], np.arange(1, HORIZON + 1))
    np.testing.assert_allclose(steps.regret, steps.mean.cumsum(axis=1, dtype=float), rtol=1e-5)
    np.testing.assert_array_equal(steps.tried, np.maximum.accumulate(steps.arm, axis=1) + 1)
    for arms, pulls, means in zip(steps.arm[:4], steps.pulls, steps.mean, strict=False):
        for arm in np.unique(arms):
            np.testing.assert_array_equal(pulls[arms == arm], 1 + np.arange((arms == arm).sum()))
            assert np.ptp(means[arms == arm]) < 1e-6


@pytest.mark.slow
def test_measures_traces_and_rollouts_see_the_same_runs():
    rule, rounds = bj.EmpiricalCBT(), np.array([1, 17, 500, HORIZON])
    steps = traces(RARELY_GOOD, rule)
    poor = bj.measures.total(lambda step: step.mean > 0.5)
    for name, measure, wanted in (
        ("held", lambda step: step.arm, steps.arm),
        ("poor", poor, (steps.mean > 0.5).cumsum(axis=1)),
    ):
        options = {"horizon": HORIZON, "runs": RUNS, "record_at": rounds, "keep_runs": True}
        data = bj.simulate(RARELY_GOOD, rule, measure={name: measure}, **options).data
        np.testing.assert_array_equal(data[name][0].transpose("run", ...), wanted[:, rounds - 1])
        np.testing.assert_allclose(data.final_regret[0], steps.regret[:, -1], rtol=1e-6)
        assert data.arms_tried.item() == pytest.approx(steps.tried[:, -1].mean())
    rolled = bj.rollout(RARELY_GOOD, rule, KEYS[5], horizon=HORIZON, record_at=rounds)
    np.testing.assert_allclose(rolled.regret, steps.regret[5, rounds - 1], rtol=1e-6)


def test_an_idealised_rule_has_no_steps():
    with pytest.raises(ValueError, match="no rounds to measure or trace"):
        bj.trace(RARELY_GOOD, bj.IdealisedCBT(), KEYS[0], horizon=10)
