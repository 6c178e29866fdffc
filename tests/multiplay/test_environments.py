import jax
import numpy as np
import pandas as pd
import pytest

import bandit_jax as bj
from tests.multiplay import plain_history
from tests.multiplay.cases import MEANS, assert_agrees, assert_agrees_with_history, run, steps


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bj.MultiPlay([0.1, 24]), r"means\[1\] is 24, but .* \[0, 1\]"),
        (lambda: bj.MultiPlay([np.nan]), r"means\[0\] is nan"),
        (lambda: bj.MultiPlay([]), "means has shape"),
        (lambda: bj.MultiPlay(["a"]), "means is .* only numbers"),
        (lambda: bj.MultiPlay(MEANS, 6), "plays is 6, but .* 1 to 5"),
        (lambda: bj.MultiPlay(MEANS, 3, [0.5] * 3), r"discount has shape \(3,\), but .* 2 values"),
        (lambda: bj.MultiPlay(MEANS, 3, 1.5), r"discount is 1.5, but .* \[0, 1\]"),
        (lambda: bj.MultiPlay(MEANS, 3, arm_discount=[1]), "arm_discount has shape .* 5 values"),
        (lambda: bj.PositionBased([0.5], [1, 1]), "examination has shape"),
        (lambda: bj.CascadeClick(MEANS, 2, -1), "stop is -1"),
        (lambda: bj.MPTS(prior=(0, 0)), r"prior\[0\] is 0, but .* \(0, inf\)"),
        (lambda: bj.BCMPTS(prior=(-1, 1)), r"prior\[0\] is -1"),
        (lambda: bj.MPTS(prior=1), "prior is 1.0, but must be 2 numbers"),
        (lambda: run(bj.CascadeClick(MEANS, 2), bj.BCMPTS(), 5), "BCMPTS .* position is reached"),
        (lambda: run(bj.MultiPlay(MEANS, 2, 1, MEANS), bj.PBMTS(), 5), "PBMTS .* examination"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("means", [tuple(MEANS), pd.Series(MEANS, index=range(5, 10))])
def test_any_sequence_of_means_is_accepted(means):
    assert bj.MultiPlay(means, np.int64(2)).best_slate().tolist() == [1, 3]


def test_a_discount_of_zero_leaves_one_position():
    data = run(bj.MultiPlay(MEANS, 2, 0), bj.MPTS(), 50)
    assert data.effective_pulls.sum() == pytest.approx(50)
    lost = data.effective_pulls.values @ (max(MEANS) - np.array(MEANS))
    assert data.final_regret.mean().item() == pytest.approx(lost, rel=1e-5)


@pytest.mark.parametrize("means", [[0.4], [0.1, 0.7, 0.3]])
def test_showing_every_arm_costs_nothing(means):
    data = run(bj.MultiPlay(means, len(means)), bj.MPTS(), 50, runs=32)
    assert not data.final_regret.any()
    assert data.final_bound == 0


def test_many_arms_and_plays():
    means = np.linspace(0, 1, 2000)
    data = run(bj.MultiPlay(means, 10), bj.MPTS(), 1, runs=256)
    assert_agrees(data, means[-10:].sum() - 5, 0)


def test_random_instances_give_bayesian_regret_and_are_shared_by_policies():
    family = bj.RandomInstances(lambda key: bj.MultiPlay(jax.random.uniform(key, (4,)), plays=2))
    policies = {"a": bj.EpsilonGreedy(1), "b": bj.EpsilonGreedy(0.999)}
    data = bj.simulate(family, policies, horizon=200, runs=4096, record_at=[200]).data
    # The best two of four uniform means add up to 7/5 on average, and a random two to 1.
    assert_agrees(data.sel(policy="a"), 200 * 0.4, 0)
    assert np.corrcoef(data.final_regret)[0, 1] > 0.99
    assert data.final_regret[0].std() > 20


def test_unknown_positions_hide_their_rates_and_their_order():
    env = bj.PositionBased(MEANS, [0.3, 0.9], known=False)
    rule, rates = plain_history.thompson, lambda t: [0.3, 0.9]
    assert_agrees_with_history(env, bj.MPTS(), rule, lambda t: MEANS, rates)
    assert env.best_slate().tolist() == [3, 1]
    with pytest.raises(ValueError, match="known=True"):
        run(env, bj.BCMPTS(), 5)


def test_near_tied_arm_discounts_keep_their_regret():
    means, onward = 0.5 - np.array([0, 4e-7, 8e-7]), np.array([0.7, 0.7, 0.7000001])
    played = steps(bj.MultiPlay(means, 2, arm_discount=onward), bj.Uniform(), 100, 1)
    worth = means[:, None] + onward[:, None] * means - np.eye(3)
    expected = worth.max() - worth[tuple(played.slate[0].T)]
    assert len(set(expected)) == 6
    assert played.gap[0] == pytest.approx(expected, rel=0.01, abs=0)


def test_a_subclass_that_overrides_step_is_honoured():
    class Doubled(bj.MultiPlay):
        def step(self, state, t, slate, key):
            response, state = super().step(state, t, slate, key)
            return response._replace(gap=2 * response.gap), state

    doubled = Doubled([0.75, 0.25])
    for env in (doubled, bj.Piecewise([doubled, doubled], [5])):
        played = steps(env, bj.Uniform(), 10, 1)
        assert played.gap.any() and (played.gap == played.slate[..., 0]).all()
