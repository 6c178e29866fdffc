from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import bandit_jax as bj
from tests.multiplay import plain_history as plain
from tests.multiplay.cases import CASES, MEANS, assert_agrees_with_history, steps

Gaussian, Beta = bj.rewards.Gaussian, bj.rewards.Beta
SIGNED = [-1.0, 2.0, -3.0, 1.2, 0.4]
NORMAL_ARMS = bj.MultiPlay(SIGNED, 2, 0.7, rewards=Gaussian(1.5))
BETA_ARMS = bj.MultiPlay(MEANS, 2, 0.7, rewards=Beta(3.0))


@pytest.mark.parametrize(
    ("env", "policy", "rule"),
    [
        (NORMAL_ARMS, bj.GaussianTS(1.2), partial(plain.gaussian_ts, sigma=1.2)),
        (NORMAL_ARMS, bj.SlidingWindowUCB(15, 3.0), partial(plain.ucb, c=3.0, window=15)),
        (BETA_ARMS, bj.BCMPTS(), partial(plain.thompson, corrected=True)),
        (BETA_ARMS, bj.KLUCB(), plain.kl_ucb),
        (bj.MultiPlay(MEANS, 2, 0.7), bj.IMPKLUCB(), plain.imp_kl_ucb),
    ],
    ids=lambda value: getattr(value, "label", ""),
)
def test_agrees_with_plain_numpy(env, policy, rule):
    pays = {Gaussian: plain.gaussian(1.5), Beta: plain.beta(3.0)}.get(type(env.rewards))
    assert_agrees_with_history(
        env, policy, rule, lambda t: env.means, lambda t: [1, 0.7], pays=pays or plain.bernoulli
    )


def test_gaussian_rewards_are_paid_where_one_reader_gets_to():
    env = bj.MultiPlay(SIGNED, 3, [0.6, 0.5], rewards=Gaussian(1.5), scanning=True)
    played = steps(env, bj.Uniform(), 100, 200)
    paid = played.feedback.rewards
    reached = paid != 0
    assert (reached[..., 1:] <= reached[..., :-1]).all()
    assert reached.mean((0, 1)) == pytest.approx([1, 0.6, 0.3], abs=0.015)
    noise = (paid - np.array(SIGNED)[played.slate])[reached]
    assert stats.kstest(noise, stats.norm(0, 1.5).cdf).pvalue > 1e-4
    assert played.reward == pytest.approx(paid.sum(-1), abs=1e-5)


@pytest.fixture(scope="module")
def beta_steps():
    env = bj.MultiPlay([0.0, 0.8, 1.0, 0.6, 0.1], 2, 0.7, rewards=Beta(3.0))
    return [steps(env, policy, 100, 200) for policy in (bj.Uniform(), bj.CUCB())]


def test_beta_rewards_have_their_distribution_and_a_fair_coin(beta_steps):
    played = beta_steps[0]
    arm, paid, coins = (x[..., 0] for x in (played.slate, *played.feedback))
    assert (paid[arm == 0] == 0).all() and (paid[arm == 2] == 1).all()
    assert stats.kstest(paid[arm == 1], stats.beta(2.4, 0.6).cdf).pvalue > 5e-5
    assert stats.kstest(paid[arm == 4], stats.beta(0.3, 2.7).cdf).pvalue > 5e-5
    for low in (0, 0.25, 0.5, 0.75):
        surprise = (coins - paid)[(low < paid) & (paid < low + 0.25)]
        assert abs(surprise.mean()) < 4.5 * surprise.std() / surprise.size**0.5


def test_an_arms_kth_reached_show_pays_alike_under_any_policy(beta_steps):
    for run in range(10):
        first, second = (
            played.feedback.rewards[run][
                (played.slate[run] == 3) & (played.feedback.rewards[run] > 0)
            ]
            for played in beta_steps
        )
        shared = min(len(first), len(second))
        assert shared > 5 and first[:shared] == pytest.approx(second[:shared], rel=1e-5)


def test_an_index_policy_adds_up_the_rewards_themselves(beta_steps):
    played = beta_steps[1]
    paid = (played.slate[..., None] == np.arange(5)) * played.feedback.rewards[..., None]
    assert played.state.earned[:, -1] == pytest.approx(paid.sum((1, 2), float), rel=2e-7)


def traces(env, policy):
    return jax.eval_shape(partial(bj.rollout, env, policy, horizon=2), jax.random.key(0))


ANY_REWARD = {"cucb", "greedy", "epsilon-greedy", "softmax", "softelim", "uniform"}


@pytest.mark.parametrize("label", CASES)
def test_each_policy_takes_a_reward_or_names_one_that_does(label):
    policy, model = CASES[label]
    for env, takes in ((NORMAL_ARMS, label in ANY_REWARD), (BETA_ARMS, model != "cascade")):
        if takes:
            assert traces(env, policy).final_regret.shape == ()
        else:
            with pytest.raises(ValueError, match=f"{type(policy).__name__} cannot .* GaussianTS"):
                traces(env, policy)


def test_a_subclass_with_its_own_sampler_inherits_no_promise():
    class Doubled(Beta):
        def sample(self, key, mean):
            return 2 * mean

    env = bj.MultiPlay(MEANS, rewards=Doubled())
    assert steps(env, bj.Oracle(), 2, 1).reward == pytest.approx(1.6)
    with pytest.raises(ValueError, match=r"rewards in \[0, 1\]"):
        traces(env, bj.MPTS())


@pytest.mark.parametrize("rewards", [Gaussian(0.7), Beta(3.0)], ids=["gaussian", "beta"])
def test_log_prob_is_the_score_of_the_rewards(rewards):
    slate, key = jnp.array([1, 3]), jax.random.key(5)

    def respond(mean, spread, discount, key):
        env = bj.MultiPlay([0.3, 0.8, 0.1, mean, 0.45], 2, discount, rewards=type(rewards)(spread))
        response = env.step(env.init(key), jnp.int32(1), slate, key)[0]
        return response.log_prob, response.feedback.rewards

    def reference(mean, spread, discount, paid):
        def density(mean, x):
            if isinstance(rewards, Gaussian):
                return stats.norm.logpdf(x, mean, spread)
            return stats.beta.logpdf(x, spread * mean, spread * (1 - mean))

        second = np.log(discount) + density(mean, paid[:, 1] + 0.5 * (paid[:, 1] == 0))
        return density(0.8, paid[:, 0]) + np.where(paid[:, 1] == 0, np.log1p(-discount), second)

    point = np.array([0.6, *jax.tree.leaves(rewards), 0.5])
    score = jax.jit(jax.vmap(jax.jacfwd(respond, (0, 1, 2), has_aux=True), (None, None, None, 0)))
    slopes, paid = score(*map(float, point), jax.random.split(key, 16))
    paid = np.asarray(paid, float)
    for slope, step in zip(slopes, 1e-6 * np.eye(3), strict=True):
        expected = (reference(*point + step, paid) - reference(*point - step, paid)) / 2e-6
        assert np.asarray(slope) == pytest.approx(expected, rel=2e-3, abs=2e-3)


def test_the_gaussian_bound_counts_the_positions_that_can_be_reached():
    assert NORMAL_ARMS.bound().constant == pytest.approx(4.5 * (1 / 0.8 + 1 / 2.2 + 1 / 4.2))
    one_position = bj.MultiPlay([1.0, 0.5, -1.0], 2, 0.0, rewards=Gaussian(2.0))
    assert one_position.bound().constant == pytest.approx(20)
    assert BETA_ARMS.bound() is None
    slope = jax.grad(bj.theory.gaussian_constant)(jnp.array([1.0, 0.5, -1.0]), 1, 2.0)
    assert np.asarray(slope) == pytest.approx([-34, 32, 2])


@pytest.mark.parametrize("seed", range(6))
def test_the_best_slate_is_exact_for_means_of_any_size(seed):
    rng = np.random.default_rng(seed)
    table = rng.random((2, 6)) if seed % 2 else np.tile(rng.random(6), (2, 1))
    means = rng.random(6)
    large = bj.MultiPlay(1e6 * means, 3, table, rewards=Gaussian())
    assert large.best_slate().tolist() == bj.MultiPlay(means, 3, table).best_slate().tolist()


def test_normal_draws_are_standard_and_independent():
    draws = np.asarray(jax.vmap(lambda key: bj.random.normal(key, (3,)))(bj.run_keys(0, 50_000)))
    assert stats.kstest(draws.ravel(), "norm").pvalue > 1e-4
    assert np.abs(np.corrcoef(np.hstack([draws, draws**2]).T) - np.eye(6)).max() < 0.022
    assert bj.random.normal(jax.random.key(0)).shape == ()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Gaussian(-1), "Gaussian's sigma is -1"),
        (lambda: bj.GaussianTS(0), "GaussianTS's sigma is 0"),
        (lambda: Beta(0), "Beta's concentration is 0"),
        (lambda: bj.MultiPlay(SIGNED, rewards=Beta()), r"means\[0\] is -1, but .* \[0, 1\]"),
        (lambda: bj.MultiPlay([np.inf], rewards=Gaussian()), r"means\[0\] is inf"),
        (lambda: bj.MultiPlay(MEANS, rewards=Gaussian), "rewards is .* a distribution"),
        (
            lambda: bj.MultiPlay(SIGNED, 2, 1, MEANS, rewards=Gaussian()).best_slate(),
            r"depend on the arm, means\[0\] is -1",
        ),
        (lambda: bj.exact_regret(BETA_ARMS, bj.CUCB(), horizon=2), "Bernoulli rewards"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_a_traced_sigma_out_of_range_gives_nan():
    def play(sigma):
        env = bj.MultiPlay(SIGNED, rewards=Gaussian(sigma))
        return bj.rollout(env, bj.Oracle(), jax.random.key(0), horizon=2)

    assert jax.vmap(play)(jnp.array([1.0, -1.0])).ok.tolist() == [True, False]


def test_a_family_of_losses_serves_as_rewards():
    assert bj.rewards.Bernoulli is bj.losses.Bernoulli
    env = bj.MultiPlay([3.0, 0.5], rewards=bj.losses.Exponential())
    paid = steps(env, bj.Oracle(), 100, 50).reward.ravel()
    assert stats.kstest(paid, stats.expon(scale=3).cdf).pvalue > 1e-4
