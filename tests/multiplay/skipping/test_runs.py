"""What holds of each single run, whatever else is asked for."""

import jax
import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax._engine.drivers.mixed import SPAN
from bandit_jax.multiplay.skipping import tails
from experiments.gpu.choices import LAYOUTS, as_on_a_gpu
from tests.multiplay.skipping.cases import (
    EASY,
    FALLING,
    RUNS,
    Forced,
    Skipped,
    Stepped,
    play,
    policy,
)

ROUNDS = [100, SPAN, 30_000, 10**6, 2 * 10**9]


@pytest.fixture(scope="module")
def long_runs():
    return play(EASY, FALLING, policy(), ROUNDS)


@pytest.mark.slow
def test_the_totals_of_two_billion_rounds_add_up(long_runs):
    shows = long_runs.shows.astype(np.int64).transpose("run", "round", ...).values
    assert (shows.sum(-1) == 3 * np.array(ROUNDS)).all()
    np.testing.assert_allclose(long_runs.pulls, shows[:, -1].mean(0), rtol=1e-6)
    np.testing.assert_allclose(long_runs.effective_pulls.sum(), sum(FALLING) * 2e9, rtol=1e-6)
    np.testing.assert_allclose(long_runs.summed, long_runs.regret, rtol=1e-5)


def test_regret_grows_near_the_rate_of_lai_and_robbins(long_runs):
    slope = float(long_runs.regret_mean[-1] - long_runs.regret_mean[-2]) / np.log(2000)
    assert 0.8 < slope / bj.theory.multiplay_constant(EASY, 3) < 1.1


def test_the_early_rounds_are_those_of_playing_every_round(long_runs):
    stepped = play(EASY, FALLING, policy(), ROUNDS[:3], model=Stepped)
    early = {"round": ROUNDS[:2]}
    for name in ("regret", "shows", "right", "last_wrong"):
        np.testing.assert_array_equal(long_runs[name].sel(early), stepped[name].sel(early))
    assert (long_runs.regret.sel(round=30_000) != stepped.regret.sel(round=30_000)).mean() > 0.5


def test_a_run_does_not_depend_on_the_records(long_runs):
    rounds = np.union1d(ROUNDS, np.geomspace(10, 10**9, 100).round())
    again = play(EASY, FALLING, policy(), rounds).sel(round=ROUNDS)
    for name in ("regret", "shows", "last_wrong", "pulls"):
        np.testing.assert_array_equal(again[name], long_runs[name])


def test_records_inside_a_leap_are_those_of_each_round():
    rounds = np.arange(20_000, 20_121)
    data = play(EASY, FALLING, policy(), [*rounds, 10**6]).sel(round=rounds)
    data = data.transpose("run", "round", ...)
    shown, wrong = np.diff(data.shows, axis=1), data.gap.values[:, 1:] > 0
    assert set(np.unique(shown)) == {0, 1} and (shown.sum(-1) == 3).all()
    assert 20 < wrong.sum() < 2000
    np.testing.assert_allclose(np.diff(data.regret), data.gap[:, 1:], atol=2e-5)
    np.testing.assert_array_equal(data.right[:, 1:], shown[..., :3].all(-1))
    for name, now in (("last_wrong", wrong), ("last_right", ~wrong)):
        last = data[name].values
        np.testing.assert_array_equal(last[:, 1:], np.where(now, rounds[1:], last[:, :-1]))


def test_rollout_plays_the_runs_of_simulate(long_runs):
    """It does so in one call, where `simulate` works in slices of any length."""
    env = bj.PositionBased(EASY, FALLING)

    def regret(key):
        return bj.rollout(env, policy(), key, horizon=ROUNDS[-1], record_at=ROUNDS).regret

    rolled = jax.jit(jax.vmap(regret))(bj.run_keys(0, 8))
    np.testing.assert_array_equal(rolled, long_runs.regret.transpose("run", ...)[:8])


@pytest.mark.slow
def test_a_run_does_not_depend_on_its_batch_or_on_the_other_cells(long_runs):
    first = long_runs.regret.transpose("run", ...).values
    alone = play(EASY, FALLING, policy(), ROUNDS, runs=1)
    np.testing.assert_array_equal(alone.regret.transpose("run", ...), first[:1])
    swept = bj.sweep(
        lambda best: bj.PositionBased([best, *EASY[1:]], FALLING),
        policy(),
        grid={"best": [0.8, EASY[0]]},
        horizon=ROUNDS[-1],
        runs=8,
        record_at=ROUNDS,
        keep_runs=True,
    )
    cell = swept.data.regret.sel(best=EASY[0]).isel(policy=0)
    np.testing.assert_array_equal(cell.transpose("run", ...), first[:8])


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["plain", *LAYOUTS])
def test_the_loops_of_a_gpu_play_the_same_runs(layout):
    """They may round differently, which only long leaps would show."""

    def regret():
        env, rounds = Skipped([0.9, 0.5, 0.1], [1, 0.6]), [100, SPAN, 9000]
        size = {"horizon": rounds[-1], "runs": 2, "record_at": rounds}
        return bj.simulate(env, bj.BCMPTS(), keep_runs=True, **size).data.regret

    with bj.plain_mode() if layout == "plain" else as_on_a_gpu(**LAYOUTS[layout]):
        other = regret()
    np.testing.assert_allclose(other, regret(), rtol=1e-6)


@pytest.mark.slow
def test_loud_and_quiet_runs_share_a_batch_without_effect():
    """A third of these runs have tied arms, and are taken out of the batch to play every round."""
    envs = [bj.MultiPlay([0.9, 0.6, third, 0.1], plays=2) for third in (0.2, 0.3, 0.6)]
    size = {"horizon": 200_000, "keep_runs": True}
    many, few = (
        bj.simulate(bj.RandomInstances(envs), bj.MPTS(), runs=runs, **size).data.regret
        for runs in (RUNS, 32)
    )
    np.testing.assert_array_equal(many.sel(run=range(32)), few)


def test_no_acceptance_ratio_is_above_one():
    """Any run with one would raise. Posteriors start anywhere, however far from the truth."""
    rng, cases = np.random.default_rng(0), range(200)

    def spread_out(low, high, size=()):
        return np.exp(rng.uniform(np.log(low), np.log(high), size))

    def any_env():
        means = np.append(1 / (1 + spread_out(1e-4, 1e4, 4)), rng.integers(2))
        return Forced(means, rng.choice([0.0, 0.01, 0.5, 0.9, 1.0], 3))

    def any_policy():
        temperature = spread_out(0.02, 20)
        counts = spread_out(1e-2, spread_out(1, 9e8) * temperature, 5)
        beliefs = 1 / (1 + spread_out(1, 1e4) ** rng.uniform(-1, 1, 5))
        return policy(a=counts * beliefs, b=counts * (1 - beliefs), temperature=temperature)

    envs, policies = [any_env() for _ in cases], [any_policy() for _ in cases]
    result = bj.sweep(
        lambda case: envs[case],
        lambda case: {"any": policies[case]},
        grid={"case": cases},
        horizon=3000,
        runs=4,
        record_at=3000,
    )
    np.testing.assert_allclose(result.data.pulls.sum("arm"), 3 * 3000)


@pytest.mark.slow
def test_an_acceptance_ratio_above_one_is_an_error_that_names_the_run(monkeypatch):
    def overstated(*arguments):
        distance, weight = propose(*arguments)
        return distance, 1.5 * weight

    propose, env = tails.propose, bj.MultiPlay([0.9, 0.1, 0.5, 0.2, 0.3, 0.1, 0.4])
    monkeypatch.setattr(tails, "propose", overstated)
    with pytest.raises(ValueError, match=r"in run \d+, met an acceptance ratio above 1"):
        bj.simulate(env, bj.MPTS(), horizon=10**6, runs=32)
