"""No gradient is silently wrong."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import bandit_jax as bj
from bandit_jax.gradients.parameters import real_parameters
from bandit_jax.gradients.scoring import Scorer
from tests.gradients.users import Coin, Recurrent, StepsInSelect, Tiring, explorer

KEY = jax.random.key(0)
TWO = bj.MultiPlay([0.6, 0.4])
MEANS = [0.6, 0.5, 0.3]
THREE = bj.MultiPlay(MEANS, plays=2, discount=0.7)
OTHER = bj.MultiPlay(MEANS[::-1], plays=2, discount=0.6)
GAUSSIAN = bj.MultiPlay(MEANS, 2, 0.7, rewards=bj.rewards.Gaussian(0.5))
EXAMINED = bj.PositionBased(MEANS, [0.5, 0.9])


class Unheeding(Coin):
    def log_prob(self, state, setting, slate):
        return jax.lax.stop_gradient(super().log_prob(state, setting, slate))


class Thresholded(bj.MPTS):
    """Thompson sampling that never shows a draw below `floor` if it can help it."""

    floor: float = 0.1

    def slate(self, state, setting, key):
        return bj.top(jnp.where(state.theta < self.floor, -9.0, state.theta), setting.plays, key)


class Resetting(Recurrent):
    """Forgets its logits for good once one of them passes `limit`."""

    limit: float = 1.0

    def update(self, state, setting, t, slate, feedback):
        state = super().update(state, setting, t, slate, feedback)
        return jnp.where(state.max() > self.limit, 0, state)


class Leaking(Tiring):
    """Its first state is drawn, with a chance that `log_prob` does not cover."""

    def init(self, key):
        return super().init(key) * jnp.where(jax.random.bernoulli(key, self.rate), 1, 0.5)


class Unheld(Tiring):
    def step(self, state, t, slate, key):
        reward = self.rate + jax.random.normal(key)
        log_prob = -((reward - self.rate) ** 2) / 2
        return bj.Response(
            bj.Feedback((reward > 0).astype(jnp.int32)[None]),
            1 - state[slate[0]],
            log_prob=log_prob,
        ), state


@pytest.mark.parametrize(
    ("env", "policy", "biased"),
    [
        (THREE, bj.BCMPTS(), []),
        (THREE, bj.IMPTS(), ["prior"]),
        (TWO, bj.IMPTS(), []),
        (THREE, bj.CUCB(), ["exploration"]),
        (THREE, bj.Exp3M(0.1), ["exploration"]),
        (bj.MultiPlay(MEANS, 2, arm_discount=[0.7] * 3), bj.BCMPTS(), ["discount", "arm_discount"]),
        (bj.MultiPlay(MEANS, 2, [[0.7] * 3]), bj.BCMPTS(), ["discount"]),
        (bj.MultiPlay(MEANS, 2, [[0.7] * 3]), bj.MPTS(), []),
        (EXAMINED, bj.BCMPTS(), []),
        (EXAMINED, bj.PBMTS(), ["examination"]),
        (EXAMINED, bj.PBMUCB(), ["examination", "epsilon"]),
        (GAUSSIAN, bj.GaussianTS(), []),
        (THREE, bj.Delayed(bj.BCMPTS(), 3), []),
        (THREE, bj.Batched(bj.CUCB(), 3), ["policy.exploration"]),
        (bj.Piecewise([THREE, OTHER], [4]), bj.DiscountedTS(0.9), []),
        (bj.RandomInstances([THREE, OTHER]), bj.BCMPTS(), []),
        (TWO, explorer("means", 10.0), ["means"]),
        (TWO, Unheeding(0.3), ["bias"]),
        (TWO, Thresholded(), ["floor"]),
        (TWO, StepsInSelect.make(), []),
        (TWO, Resetting.make(), ["limit"]),
        (Tiring(0.8, 0.5), bj.MPTS(), []),
        (Tiring(0.8, 0.5, scored=False), bj.MPTS(), ["rate", "wear"]),
        (Leaking(0.8, 0.5), bj.MPTS(), ["rate"]),
        (Unheld(0.8, 0.5), bj.MPTS(), ["rate"]),
    ],
)
def test_the_trace_tells_where_the_score_is_biased(env, policy, biased):
    assert list(Scorer((env, policy), real_parameters(env, policy), 10).obstacles) == biased


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "name"),
    [
        (bj.MultiPlay(MEANS, 2, arm_discount=[0.7] * 3), "arm_discount"),
        (bj.MultiPlay(MEANS, 2, [[0.7] * 3]), "discount"),
    ],
)
def test_equal_discounts_by_arm_are_not_taken_for_discounts_by_position(env, name):
    found = bj.regret_gradient(
        env, bj.BCMPTS(), horizon=50, runs=100_000, wrt="env", parameters=name
    )
    assert found.methods == {name: "differences"}
    np.testing.assert_allclose(np.ravel(getattr(found.gradient, name)), [4.7, -6.1, 1.05], atol=0.5)
    with pytest.raises(TypeError, match=r"no unbiased gradient.*log_prob does not cover"):
        jax.grad(lambda e: bj.expected_regret(e, bj.BCMPTS(), KEY, horizon=50, runs=8))(env)


@pytest.mark.parametrize("field", ["stop", "means"])
def test_a_fields_name_does_not_matter(field):
    found = bj.regret_gradient(bj.MultiPlay([0.7, 0.3]), explorer(field, 20.5), horizon=50, runs=16)
    assert getattr(found.gradient, field) == pytest.approx(0.2, rel=0.03)


@pytest.mark.parametrize("bias", [0.0, 1.0])
def test_a_coin_that_always_falls_one_way_is_refused(bias):
    with pytest.raises(ValueError, match=r"biased in bias.*never occurs"):
        bj.regret_gradient(TWO, Coin(bias), horizon=10, runs=1024)


def test_under_jit_only_the_entries_on_an_edge_are_nan():
    coin = jax.jit(jax.grad(lambda p: bj.expected_regret(TWO, p, KEY, horizon=10, runs=8)))
    assert np.isnan([coin(Coin(bias)).bias for bias in (0.0, 1.0, 0.5)]).tolist() == [1, 1, 0]
    in_env = jax.jit(
        jax.grad(lambda e: bj.expected_regret(e, bj.BCMPTS(), KEY, horizon=10, runs=8))
    )
    slopes = in_env(bj.MultiPlay([0.6, 0.5, 0.0], plays=2))
    assert np.isnan([*slopes.means, slopes.discount]).tolist() == [0, 0, 1, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "policy", "wrt", "name"),
    [
        (TWO, bj.EpsilonGreedy(0.0), "policy", "epsilon"),
        (bj.CascadeClick(MEANS, 2), bj.CascadeTS(), "env", "stop"),
    ],
)
def test_differences_take_over_at_the_edge_of_a_range(env, policy, wrt, name):
    options = {"horizon": 10, "runs": 1024, "wrt": wrt, "parameters": name}
    assert bj.regret_gradient(env, policy, **options).smoothed
    with pytest.raises(ValueError, match=f"biased in {name}"):
        bj.regret_gradient(env, policy, method="score", **options)


def test_tuning_keeps_to_values_at_which_log_prob_is_a_density():
    tuned = bj.tune(TWO, Coin(0.3), horizon=10, runs=1024, steps=20, optimizer=optax.adam(0.05))
    assert 0 < tuned.policy.bias < 0.05
    assert tuned.curve.bias.min() > 0


class Scaled(Coin):
    factor: int = 2

    def log_prob(self, state, setting, slate):
        return self.factor * super().log_prob(state, setting, slate)


class Unnormalised(Coin):
    def log_prob(self, state, setting, slate):
        return jnp.log(jnp.where(slate[0] == 1, self.bias, 1.0))


class Hasty(Recurrent):
    """It draws from sharper logits than it reports, and reads no parameter in doing so."""

    def select(self, state, setting, t, key):
        return jax.random.categorical(key, 2 * state)[None], state


@pytest.mark.parametrize("policy", [Scaled(0.3), Scaled(0.3, -1), Unnormalised(0.3), Hasty.make()])
def test_check_policy_refuses_a_log_prob_that_is_not_the_density(policy):
    with pytest.raises(ValueError, match="log_prob that is not the density"):
        bj.check_policy(policy, Tiring(0.8, 1.0))


@pytest.mark.slow
@pytest.mark.parametrize(
    "policy", [Coin(0.3), StepsInSelect.make(), bj.IMPTS(), bj.EpsilonGreedy()]
)
def test_check_policy_accepts_a_true_density(policy):
    bj.check_policy(policy, Tiring(0.8, 1.0))


def test_a_prior_at_the_top_of_its_range_is_differenced_from_below():
    found = bj.regret_gradient(bj.InfiniteArms(), bj.CBT(), horizon=100, runs=20_000, wrt="env")
    below, at = (
        bj.exact_regret(bj.InfiniteArms(bj.priors.Uniform(high)), bj.CBT(), horizon=100)
        for high in (0.9, 1.0)
    )
    assert abs(found.gradient.prior.high - (at - below) / 0.1) < 4 * found.stderr.prior.high < 4


def test_a_captured_value_cannot_be_differentiated():
    def regret(discount):
        family = bj.RandomInstances(
            lambda key: bj.MultiPlay(jax.random.uniform(key, (3,)), 2, discount)
        )
        return bj.expected_regret(family, bj.MPTS(), KEY, horizon=10, runs=8)

    with pytest.raises(TypeError, match=r"captures.*RandomInstances a list"):
        jax.grad(regret)(0.7)
    assert jax.eval_shape(regret, 0.7).shape == ()


@pytest.mark.parametrize(
    ("env", "policy"),
    [(TWO, bj.CUCB()), (THREE, bj.IMPTS()), (bj.InfiniteArms(), bj.CBT(target=0.1))],
)
def test_expected_regret_refuses_a_biased_gradient(env, policy):
    with pytest.raises(TypeError, match=r"no unbiased gradient.*regret_gradient"):
        jax.grad(lambda p: bj.expected_regret(env, p, KEY, horizon=10, runs=8))(policy)


def test_a_certain_arm_and_a_second_derivative_are_refused():
    def regret(means):
        return bj.expected_regret(bj.MultiPlay(means), bj.MPTS(), KEY, horizon=10, runs=8)

    with pytest.raises(ValueError, match="exactly 0 or 1"):
        jax.grad(regret)(jnp.array([0.5, 0.0]))
    with pytest.raises(TypeError, match="second derivative"):
        jax.hessian(regret)(jnp.array([0.5, 0.2]))
