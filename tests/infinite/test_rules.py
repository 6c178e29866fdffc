from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import bandit_jax as bj
from bandit_jax._engine.joining import make_game
from experiments.benchmarks import numba_infinite
from tests.infinite import plain_python
from tests.infinite.cases import PRIORS, RUNS, assert_mean, assert_same_mean, final

UNIFORM = bj.InfiniteArms()
BERNOULLI, POISSON, EXPONENTIAL = bj.losses.Bernoulli, bj.losses.Poisson, bj.losses.Exponential
# Regret at n = 1,000 and its standard error: exact, or from an independent simulation.
REFERENCES = [
    ("uniform", BERNOULLI, bj.CBT(), 51.0783, 0),
    ("sine", BERNOULLI, bj.CBT(), 125.4246, 0),
    ("cos", BERNOULLI, bj.CBT(), 256.7739, 0),
    ("uniform", BERNOULLI, bj.TwoTarget(), 52.4613, 0),
    ("uniform", BERNOULLI, bj.TwoTarget(9), 59.1198, 0),
    ("sine", BERNOULLI, bj.SRun(), 164.7562, 0),
    ("uniform", BERNOULLI, bj.FFailure(), 150.689, 0),
    ("uniform", BERNOULLI, bj.EmpiricalCBT(), 53.7045, 0.191),
    ("uniform", BERNOULLI, bj.RecallingSRun(), 74.4164, 0.787),
    ("cos", BERNOULLI, bj.MLearning(), 337.2011, 1.246),
    ("sine", BERNOULLI, bj.UCBF(), 386.6234, 0.4),
    ("uniform", POISSON, bj.CBT(), 58.3918, 0.359),
    ("sine", POISSON, bj.EmpiricalCBT(), 142.0269, 0.607),
    ("uniform", EXPONENTIAL, bj.CBT(), 34.796, 0.223),
    ("uniform", EXPONENTIAL, bj.EmpiricalCBT(), 37.9333, 0.229),
]


@pytest.mark.parametrize(("prior", "losses", "rule", "mean", "stderr"), REFERENCES)
def test_reference_regret(prior, losses, rule, mean, stderr):
    assert_mean(final(bj.InfiniteArms(PRIORS[prior], losses()), rule, 1000), mean, stderr)


@pytest.mark.slow
@pytest.mark.parametrize("row", [2, 3, 7, 8, 9, 10, 11, 13])
def test_the_numba_baseline_meets_the_reference(row):
    prior, losses, rule, mean, stderr = REFERENCES[row]
    env = bj.InfiniteArms(PRIORS[prior], losses())
    assert_mean(numba_infinite.simulate(env, rule.label, [1000], 5000)[:, 0], mean, stderr)


@pytest.mark.parametrize(
    ("prior", "rule", "horizon", "mean"),
    [
        ("uniform", bj.IdealisedCBT(), 100, 14.1421),
        ("cos", bj.IdealisedCBT(), 100, 40.01),
        ("sine", bj.IdealisedEmpiricalCBT(), 10_000, 579.67),
    ],
)
def test_idealised_rules_meet_their_formulas(prior, rule, horizon, mean):
    data = bj.simulate(bj.InfiniteArms(PRIORS[prior]), rule, horizon=horizon, runs=RUNS).data
    assert_mean(data.final_regret.values[0], mean)
    assert np.isnan(data.regret_mean[0, :-1]).all()


@pytest.mark.slow
@pytest.mark.parametrize("rule", [bj.SubsampledGreedy(), bj.UCBAIR(), bj.IdealisedEmpiricalCBT()])
def test_a_numba_baseline_with_no_reference_agrees_with_the_package(rule):
    assert_same_mean(
        numba_infinite.simulate(UNIFORM, rule.label, [50], RUNS)[:, 0], final(UNIFORM, rule, 50)
    )


def uniform_mean(rng, run, number):
    return rng.random()


def coin(rng, mean):
    return float(rng.random() < mean)


@pytest.mark.parametrize(("rule", "setting"), [(bj.UCBAIR(), 0.5), (bj.SubsampledGreedy(), 7)])
def test_agrees_with_plain_python(rule, setting):
    plain = plain_python.regret(rule.label, 50, 800, uniform_mean, coin, setting)
    assert_same_mean(final(UNIFORM, rule, 50), plain)


@pytest.mark.parametrize(
    ("prior", "losses", "new_mean", "loss"),
    [
        (
            bj.priors.Beta(2, 3, high=4),
            bj.losses.Binomial(4),
            lambda rng, *_: 4 * rng.beta(2, 3),
            lambda rng, mean: rng.binomial(4, mean / 4),
        ),
        (
            bj.priors.Uniform(5),
            bj.losses.Gamma(0.5),
            lambda rng, *_: 5 * rng.random(),
            lambda rng, mean: rng.gamma(0.5, 2 * mean),
        ),
    ],
)
def test_other_priors_and_losses_agree_with_plain_python(prior, losses, new_mean, loss):
    plain = plain_python.regret("empirical-cbt", 60, 1000, new_mean, loss)
    assert_same_mean(final(bj.InfiniteArms(prior, losses), bj.EmpiricalCBT(), 60), plain)


def test_a_pool_agrees_with_plain_python():
    pool = {0.5: [0, 1], 1.0: [0, 0, 3], 2.0: [1, 3], 4.0: [4]}
    orders = np.random.default_rng(1).permuted(np.tile(list(pool), (1000, 1)), axis=1)
    problem = lambda _, run, number: orders[run, number], lambda rng, mean: rng.choice(pool[mean])
    plain = plain_python.regret("empirical-cbt", 40, 1000, *problem, setting=len(pool))
    assert_same_mean(final(bj.ArmPool(pool), bj.EmpiricalCBT(), 40), plain)


def test_a_rule_that_uses_a_pool_up_keeps_its_best_arm():
    pool = bj.ArmPool(np.array([[3, 1, 2], [3, np.nan, 2]]))
    assert set(final(pool, bj.CBT(target=0.1), 100, runs=64)) == {3 + 2 + 98}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("losses", "rule"),
    [(BERNOULLI, bj.CBT()), (BERNOULLI, bj.MLearning()), (POISSON, bj.EmpiricalCBT())],
)
def test_skipping_and_stepping_agree_in_law(losses, rule):
    skipped, stepped = (
        final(bj.InfiniteArms(losses=losses(), skip=skip), rule, 300, seed=int(skip))
        for skip in (True, False)
    )
    assert stats.ks_2samp(skipped, stepped).pvalue > 1e-5


@pytest.mark.slow
@pytest.mark.parametrize("rule", [bj.CBT(), bj.EmpiricalCBT(), bj.SubsampledGreedy(2)])
def test_a_run_is_the_same_in_rollout_and_whatever_is_recorded(rule):
    play = jax.vmap(lambda key: bj.rollout(UNIFORM, rule, key, horizon=1000, record_at=[7, 400]))
    rolled = jax.jit(play)(bj.run_keys(0, 100))
    data = bj.simulate(UNIFORM, rule, horizon=1000, runs=RUNS).data
    assert rolled.ok.all()
    np.testing.assert_array_equal(data.final_regret[0], final(UNIFORM, rule, 1000))
    np.testing.assert_allclose(rolled.final_regret, data.final_regret[0, :100], rtol=1e-5)


@pytest.mark.slow
def test_too_little_room_never_changes_a_result():
    cramped, roomy = bj.EmpiricalCBT(capacity=40), final(UNIFORM, bj.EmpiricalCBT(), 1000)
    np.testing.assert_array_equal(final(UNIFORM, cramped, 1000), roomy)
    play = jax.vmap(lambda key: bj.rollout(UNIFORM, cramped, key, horizon=1000))
    rolled = jax.jit(play)(bj.run_keys(0, 200))
    assert 0 < rolled.ok.sum() < 200
    np.testing.assert_array_equal(np.isnan(rolled.final_regret), ~rolled.ok)
    np.testing.assert_allclose(rolled.final_regret[rolled.ok], roomy[:200][rolled.ok], rtol=1e-5)


class Fixed(bj.priors.Prior):
    """Every arm has the same mean, so regret counts the rounds."""

    mean: float
    alpha = beta = 1.0

    def density(self, mean):
        return jnp.ones_like(mean)

    def quantile(self, u):
        return 0 * u + self.mean


def test_a_billion_rounds_are_counted_exactly():
    env, rounds = bj.InfiniteArms(Fixed(2.0**-17)), [12_345, 10**9]
    data = bj.simulate(env, bj.FFailure(), horizon=10**9, runs=8, record_at=rounds).data
    np.testing.assert_allclose(data.regret_mean[0] * 2**17, rounds, rtol=2e-7)
    assert abs(data.arms_tried.item() - 10**9 / 2**17) < 4 * (10**9 / 2**17 / 8) ** 0.5


def test_cbt_nears_its_bound_at_a_billion_rounds():
    ratio = final(UNIFORM, bj.CBT(), 10**9, runs=1000) / bj.asymptotic_bound(UNIFORM, 10**9)
    assert 1 < ratio.mean() < 1.2


class ThreeStrikes(bj.Rule):
    switches_on_loss: ClassVar[bool] = True

    def keep(self, arm, past):
        return arm.total < 3


def test_a_users_rule_runs():
    bj.check_policy(ThreeStrikes(), UNIFORM)
    exact = bj.exact_regret(UNIFORM, bj.FFailure(3), horizon=200)
    assert_mean(final(UNIFORM, ThreeStrikes(), 200), exact)


def test_a_patient_rule_meets_its_exact_regret():
    exact = bj.exact_regret(UNIFORM, bj.FFailure(3), horizon=200)
    assert_mean(final(UNIFORM, bj.FFailure(3), 200), exact)


@pytest.mark.slow
def test_the_plain_mode_and_64_bits_play_the_same_runs():
    env = bj.InfiniteArms(losses=POISSON())
    usual = final(env, bj.EmpiricalCBT(), 300, runs=64)
    with bj.plain_mode(), jax.enable_x64():
        plain = final(env, bj.EmpiricalCBT(), 300, runs=64)
    assert np.isclose(plain, usual, rtol=1e-5).sum() >= 62  # a close call may be rounded either way


class Centred(bj.losses.Losses):
    def sample(self, key, mean):
        return mean + jax.random.normal(key)


@pytest.mark.parametrize(
    ("env", "rule", "advice"),
    [
        (bj.InfiniteArms(losses=EXPONENTIAL()), bj.TwoTarget(), "use CBT or EmpiricalCBT"),
        (bj.ArmPool([[1, 2]]), bj.CBT(), r"give CBT\(target=...\), or use EmpiricalCBT"),
        (bj.InfiniteArms(losses=Centred()), bj.CBT(), "shift the losses"),
        (bj.InfiniteArms(Fixed(1.5)), bj.CBT(), "use Poisson or Gamma"),
        (UNIFORM, bj.MPTS(), "MPTS cannot play InfiniteArms"),
    ],
)
def test_a_rule_that_cannot_serve_says_what_to_use(env, rule, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        final(env, rule, 100, runs=8)


def test_bad_problems_are_refused():
    with pytest.raises(ValueError, match="use Poisson, Exponential or Gamma"):
        bj.InfiniteArms(bj.priors.Uniform(2))
    with pytest.raises(ValueError, match="arm 'b' has a loss that is negative"):
        bj.ArmPool({"a": [1], "b": [2, -1]})


@pytest.mark.parametrize("horizon", [1, 2, 15])
def test_horizons_where_ln_ln_n_is_under_one(horizon):
    exact = bj.exact_regret(UNIFORM, bj.CBT(), horizon=horizon)
    assert_mean(final(UNIFORM, bj.CBT(), horizon), exact)


def test_a_whole_root_is_not_rounded_down():
    assert make_game(bj.InfiniteArms(PRIORS["sine"]), bj.SRun(), 1000).policy.s == 10
