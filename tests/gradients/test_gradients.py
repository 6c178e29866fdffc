from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj

KEY = jax.random.key(0)
TWO = bj.MultiPlay([0.6, 0.4])
THREE = bj.MultiPlay([0.2, 0.8, 0.5], plays=2, discount=0.6)


@pytest.mark.parametrize(
    ("env", "policy", "horizon", "wrt", "names"),
    [
        (TWO, bj.SoftElim(), 30, "policy", ["theta"]),
        (TWO, bj.MPTS(), 10, "policy", ["prior", "temperature"]),
        (TWO, bj.MPTS(), 10, "env", ["means"]),
        (THREE, bj.SoftElim(), 6, "policy", ["theta"]),
        (THREE, bj.BCMPTS(), 6, "policy", ["prior"]),
        (THREE, bj.BCMPTS(), 6, "env", ["means", "discount"]),
    ],
)
def test_the_score_gives_the_exact_derivative(env, policy, horizon, wrt, names):
    pair, runs = (env, policy), 1_000_000
    found = bj.regret_gradient(*pair, horizon=horizon, runs=runs, wrt=wrt, parameters=names)
    exact = jax.grad(partial(bj.exact_regret, horizon=horizon), int(wrt == "policy"))(*pair)
    assert found.method == "score"
    for name in names:
        estimate, stderr, truth = (
            np.asarray(getattr(x, name)) for x in (found.gradient, found.stderr, exact)
        )
        assert (np.abs(estimate - truth) < 4 * stderr).all(), (name, estimate, truth, stderr)
        assert (np.abs(truth) > 8 * stderr).any(), "the test could not tell this gradient from 0"


def test_softelims_gradient_has_little_variance():
    found = bj.regret_gradient(TWO, bj.SoftElim(), horizon=200, runs=100_000)
    assert abs(found.gradient.theta - 6.986) < 4 * found.stderr.theta
    assert abs(found.value - 7.2086093) < 4 * found.value_stderr
    assert found.stderr.theta * 100_000**0.5 < 33


def softelim_regret(theta):
    return bj.expected_regret(TWO, bj.SoftElim(theta), KEY, horizon=30, runs=8192)


def test_every_transformation_gives_the_same_gradient():
    thetas = jnp.array([1.0, 0.7])
    plain = [jax.grad(softelim_regret)(theta) for theta in thetas]
    found = bj.regret_gradient(TWO, bj.SoftElim(), horizon=30, runs=8192)
    assert abs(plain[0] - found.gradient.theta) < 4 * 2**0.5 * found.stderr.theta < plain[0]
    batched = jax.jit(jax.vmap(jax.grad(softelim_regret)))(thetas)
    summed = jax.grad(lambda x: jax.vmap(softelim_regret)(x).sum())(thetas)
    for other in (batched, summed, [jax.jacfwd(softelim_regret)(theta) for theta in thetas]):
        np.testing.assert_allclose(other, plain, rtol=0.01)


class Coin(eqx.Module):
    """Shows arm 1 with probability `bias`."""

    bias: float

    def init(self, setting):
        return None

    def select(self, state, setting, t, key):
        return jax.random.bernoulli(key, self.bias, (1,)).astype(int), state

    def update(self, state, setting, t, slate, feedback):
        return state

    def log_prob(self, state, setting, slate):
        return jnp.log(jnp.where(slate[0] == 1, self.bias, 1 - self.bias))


def test_a_users_policy_has_a_gradient():
    slope = jax.grad(lambda p: bj.expected_regret(TWO, p, KEY, horizon=10, runs=100_000))(Coin(0.3))
    assert slope.bias == pytest.approx(10 * 0.2, abs=0.03)  # its standard error is 0.006


@pytest.mark.parametrize(
    ("env", "policy"),
    [(TWO, bj.CUCB()), (THREE, bj.IMPTS()), (bj.InfiniteArms(), bj.CBT(target=0.1))],
)
def test_a_biased_gradient_is_refused(env, policy):
    with pytest.raises(TypeError, match=r"no unbiased gradient.*regret_gradient"):
        jax.grad(lambda p: bj.expected_regret(env, p, KEY, horizon=10, runs=8))(policy)


def test_a_certain_arm_and_a_second_derivative_are_refused():
    def in_means(means):
        return bj.expected_regret(bj.MultiPlay(means), bj.MPTS(), KEY, horizon=10, runs=8)

    with pytest.raises(ValueError, match="exactly 0 or 1"):
        jax.grad(in_means)(jnp.array([0.5, 0.0]))
    with pytest.raises(TypeError, match="second derivative"):
        jax.grad(jax.grad(softelim_regret))(1.0)


def test_differences_give_the_smoothed_slope_of_a_deterministic_rule():
    env = bj.InfiniteArms()
    found = bj.regret_gradient(
        env, bj.CBT(target=0.02), horizon=1000, runs=20_000, parameters="target"
    )
    low, high = (bj.exact_regret(env, bj.CBT(target=x), horizon=1000) for x in (0.018, 0.022))
    assert (found.method, found.gradient.b) == ("differences", None)
    exact = (high - low) / 0.004
    assert abs(found.gradient.target - exact) < 4 * found.stderr.target < abs(exact) / 2


def test_a_gradients_memory_does_not_grow_with_the_horizon():
    def memory(horizon):
        slope = jax.grad(lambda p: bj.expected_regret(TWO, p, KEY, horizon=horizon, runs=256))
        return jax.jit(slope).lower(bj.SoftElim()).compile().memory_analysis().temp_size_in_bytes

    assert memory(100_000) < 1.2 * memory(100)
