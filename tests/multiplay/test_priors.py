from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from tests.multiplay import plain_history as plain
from tests.multiplay.cases import MEANS, assert_agrees_with_history, run

EQUAL_ARMS = bj.MultiPlay([0.5] * 4)


def test_a_prior_for_each_arm_agrees_with_plain_numpy():
    prior = np.array([9, 0.5, 4, 1, 2]), 3
    env, rule = bj.MultiPlay(MEANS, 2), partial(plain.thompson, prior=prior)
    assert_agrees_with_history(env, bj.MPTS(prior), rule, lambda t: MEANS, lambda t: [1, 1])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bj.MPTS(prior=(1e15, 2e15)), r"prior\[0\] / temperature is 1e\+15, .* 1e\+09"),
        (lambda: bj.BCMPTS(temperature=1e-15), r"/ temperature is 1e\+15"),
        (lambda: bj.IMPTS((1e-9, 1e-9), 1e-15), r"1 / temperature is 1e\+15"),
        (lambda: bj.MPTS(prior=([1, -2], 1)), r"prior\[0\]\[1\] is -2"),
        (lambda: bj.MPTS(prior=np.ones((4, 2))), "2 lists with a number for each arm"),
        (lambda: run(EQUAL_ARMS, bj.MPTS(([1, 2], 1)), 5), "prior is for 2 arms, and there are 4"),
        (lambda: bj.exact_regret(EQUAL_ARMS, bj.MPTS(([1] * 4, 1)), horizon=2), "one prior"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_the_sharpest_prior_allowed_treats_equal_arms_alike():
    pulls = run(EQUAL_ARMS, bj.MPTS(prior=(5e8, 1e9)), 100).pulls.values
    assert pulls == pytest.approx(25, abs=0.35)


def test_a_traced_posterior_too_sharp_to_rank_gives_nan():
    def play(size, temperature):
        policy = bj.MPTS((size, 2 * size), temperature)
        return bj.rollout(EQUAL_ARMS, policy, jax.random.key(0), horizon=2).final_regret

    regret = jax.vmap(play)(jnp.array([1e6, 1e15, 1.0]), jnp.array([0.01, 1.0, 1e-15]))
    assert np.isnan(regret).tolist() == [False, True, True]
