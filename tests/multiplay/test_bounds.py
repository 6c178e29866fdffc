import tracemalloc
from itertools import permutations

import jax
import numpy as np
import pytest
from scipy.optimize import linprog

import bandit_jax as bj
from bandit_jax import theory
from experiments.instances import DISCOUNTED, SCENARIO_1, SCENARIO_2, spaced
from tests.multiplay.plain_numpy import kl

THETA, KAPPA = np.array([0.45, 0.35, 0.25, 0.15, 0.05]), np.array([0.9, 0.6, 0.3])


@pytest.mark.parametrize(
    ("env", "constant"),
    [
        (SCENARIO_1, 8.9979),
        (SCENARIO_2, 42.2634),
        (spaced(discount=1), 20.8221),
        (DISCOUNTED, 22.7716),
        (bj.MultiPlay(DISCOUNTED.means, 3, 0.7, scanning=True), 20.8221),
        (bj.PositionBased(THETA[::-1], KAPPA[[1, 2, 0]]), 5.5919),
        (bj.CascadeClick(SCENARIO_1.means, 2), 0.3 * 8.9979),
        (bj.MultiPlay(SCENARIO_1.means, 4, [1, 0, 1]), 8.9979),
        (bj.MultiPlay([0.7, 0.6, 0.6, 0.5, 0.4, 0.3], 2), 8.9979),
        (bj.MultiPlay([0.7, 0.6], 2), 0),
        (bj.MultiPlay([1, 1, 0.5], 2), 0),
    ],
)
def test_known_constants(env, constant):
    assert bj.asymptotic_bound(env, 1000) / np.log(1000) == pytest.approx(constant, abs=6e-5)


def test_no_bound_is_claimed_for_discounts_by_arm():
    with pytest.raises(ValueError, match="no lower bound"):
        bj.asymptotic_bound(bj.MultiPlay(THETA, 2, arm_discount=THETA), 100)


def test_divergence_at_its_edges():
    assert theory.bernoulli_kl(0, 0.18) == pytest.approx(0.198451, abs=1e-6)
    assert theory.bernoulli_kl(0.5, 1) == np.inf
    assert theory.bernoulli_kl(0.5, 0.5001) == pytest.approx(2e-8, rel=1e-6)
    assert jax.jit(theory.bernoulli_kl)(0.5, 0.5001) == pytest.approx(2e-8, rel=2e-3)
    assert jax.jit(jax.grad(theory.bernoulli_kl, 1))(0.0, 0.18) == pytest.approx(1.219512, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_the_position_based_bound_solves_its_linear_programme(seed):
    """Show each slate c ln T times, at least cost, so that each worse arm is told from the L-th."""
    rng = np.random.default_rng(seed)
    theta, kappa = -np.sort(-rng.random(6)), rng.random(3)
    slates = np.array(list(permutations(range(6), 3)))
    rewards = theta[slates] @ kappa
    information = kl(kappa * theta[slates], kappa * theta[2])
    evidence = np.array([(information * (slates == arm)).sum(1) for arm in (3, 4, 5)])
    solution = linprog(rewards.max() - rewards, A_ub=-evidence, b_ub=-np.ones(3))
    assert theory.position_based_constant(theta, kappa) == pytest.approx(solution.fun, rel=1e-5)


@pytest.mark.parametrize(
    "constant",
    [
        lambda x: theory.multiplay_constant(x[:5], 2),
        lambda x: theory.cascade_constant(x[:5], 3),
        lambda x: bj.asymptotic_bound(bj.PositionBased(x[:5], x[5:]), 100),
    ],
)
def test_gradients_match_finite_differences(constant):
    x = np.r_[THETA, KAPPA]
    expected = [(constant(x + h) - constant(x - h)) / 2e-6 for h in 1e-6 * np.eye(8)]
    np.testing.assert_allclose(jax.jit(jax.grad(constant))(x), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("means", "discount"),
    [
        (np.linspace(0.26, 0.02, 9), 1.0),
        # Close leaders and high rates: the first position is then the cheapest for some arms.
        (np.array([0.93, 0.92, 0.6, 0.59, 0.5, 0.4, 0.3, 0.2, 0.1]), 1.0),
        (np.array([0.93, 0.92, 0.9, 0.89, 0.5, 0.4, 0.3, 0.2, 0.1]), 1.0),
        (np.linspace(0.26, 0.02, 9), np.array([0.9, 1.0])),
    ],
)
def test_the_slope_at_a_discount_of_one_is_taken_from_below(means, discount):
    def bound(discount):
        return bj.asymptotic_bound(bj.MultiPlay(means, 3, discount), 10_000)

    steps = 1e-7 * np.eye(np.size(discount)).reshape(-1, *np.shape(discount))
    expected = [(bound(discount) - bound(discount - step)) / 1e-7 for step in steps]
    np.testing.assert_allclose(np.ravel(jax.jit(jax.grad(bound))(discount)), expected, rtol=2e-3)


@pytest.mark.parametrize(
    ("function", "x", "undefined"),
    [
        (lambda x: theory.multiplay_constant(x, 2), [0.7, 0.6, 0.3, 0.3, 0.0], [4]),
        (lambda x: theory.multiplay_constant(x, 2), [0.7, 0.5, 0.5, 0.2], [1, 2]),
        (lambda x: theory.multiplay_constant(x, 1), [0.5, 1.0], [1]),
        (lambda x: theory.cascade_constant(x, 3), [0.7, 0.7, 0.5, 0.0, 0.2], [3]),
        (lambda x: theory.bernoulli_kl(x[:3], x[3]).sum(), [0.0, 0.5, 1.0, 0.3], [0, 2]),
        (
            lambda x: theory.position_based_constant(x[:5], x[5:]),
            [0.5, 0.4, 0.3, 0.0, 0.1, 0.6, 0.9, 0.6],
            [3, 5, 7],
        ),
        (lambda x: bj.MultiPlay(THETA, 3, x).bound().constant, [0.5, 0.0], [1]),
        (lambda x: bj.MultiPlay(THETA, 4, x).bound().constant, [1.0, 1.0, 0.5], [0, 1]),
    ],
)
def test_only_the_entries_without_a_derivative_are_nan(function, x, undefined):
    x = np.array(x)
    gradient = np.asarray(jax.jit(jax.grad(function))(x))
    assert np.flatnonzero(~np.isfinite(gradient)).tolist() == undefined
    steps = np.delete(1e-6 * np.eye(len(x)), undefined, axis=0)
    expected = [(function(x + step) - function(x - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(np.delete(gradient, undefined), expected, rtol=2e-3, atol=1e-3)


def test_the_position_based_bound_holds_no_table_of_all_arms_and_positions():
    env = bj.MultiPlay(np.linspace(0.9, 0.1, 20_000), 100, 0.99)
    tracemalloc.start()
    env.bound()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * env.arms * env.plays / 2


def test_the_undiscounted_bound_has_its_usual_name():
    assert SCENARIO_1.bound().name == "Lai-Robbins bound"
