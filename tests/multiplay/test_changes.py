from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from tests.multiplay import plain_history as plain
from tests.multiplay.cases import MEANS, assert_agrees, assert_agrees_with_history, run, steps

AFTER = [0.9, 0.2, 0.7, 0.1, 0.4]
BEFORE_AND_AFTER = [bj.MultiPlay(MEANS, 2), bj.MultiPlay(AFTER, 2, 0.5)]
SWITCH = bj.Piecewise(BEFORE_AND_AFTER, at=[61])


def wave(t, period, xp=jnp):
    return 0.5 + 0.4 * xp.sin(2 * np.pi * (t / period + np.arange(5) / 5))


def drifting(t, period):
    return bj.MultiPlay(wave(t, period), plays=2)


@pytest.mark.parametrize(
    ("policy", "rule"),
    [
        (bj.DiscountedUCB(0.93, 0.4), partial(plain.discounted_ucb, decay=0.93, c=0.4)),
        (bj.DiscountedTS(0.9, (2, 1)), partial(plain.thompson, decay=0.9, prior=(2, 1))),
        (bj.SlidingWindowUCB(7, 0.4), partial(plain.ucb, window=7, c=0.4)),
    ],
    ids=lambda value: getattr(value, "label", ""),
)
def test_forgetting_agrees_with_plain_numpy(policy, rule):
    means, reach = (lambda t: MEANS if t < 61 else AFTER), (lambda t: [1, 1 if t < 61 else 0.5])
    assert_agrees_with_history(SWITCH, policy, rule, means, reach)


def test_a_drift_agrees_with_plain_numpy():
    env, means = bj.Changing(drifting, period=90), partial(wave, period=90, xp=np)
    assert_agrees_with_history(env, bj.MPTS(), plain.thompson, means, lambda t: [1, 1])


def test_uniform_has_its_exact_regret_under_a_change():
    rounds = np.array([60, 61, 100])
    before, after = 0.8 + 0.6 - 2 * np.mean(MEANS), 0.9 + 0.5 * 0.7 - 1.5 * np.mean(AFTER)
    data = run(SWITCH, bj.Uniform(), 100, record_at=rounds)
    assert_agrees(data, 60 * before + (rounds - 60) * after, 0)


def test_the_oracle_follows_the_best_slate():
    played = steps(SWITCH, bj.Oracle(), 62, 1)
    assert played.slate[0, 59:61].tolist() == [[1, 3], [0, 2]]
    assert played.means[0, 59:61] == pytest.approx(np.array([MEANS, AFTER]))
    assert played.is_best_set.all() and not played.regret.any()

    played = steps(bj.Changing(drifting, period=91), bj.Oracle(), 62, 1)
    best = [np.sort(wave(t, 91, np))[:-3:-1] for t in range(1, 63)]
    assert np.take_along_axis(played.means, played.slate, 2)[0] == pytest.approx(np.array(best))
    assert not played.regret.any()


def test_luck_carries_across_a_change():
    fixed, policy = BEFORE_AND_AFTER[0], bj.MPTS()
    split = bj.Piecewise([fixed] * 30, at=range(3, 90, 3))
    whole, parts = (run(env, policy, 100).final_regret for env in (fixed, split))
    assert (whole == parts).mean() > 0.99


def test_tiny_gaps_keep_their_digits_in_a_list():
    close = [bj.MultiPlay([0.5, 0.5 - gap]) for gap in (1e-9, 3e-9)]
    played = steps(bj.Piecewise(close, at=[11]), bj.Uniform(), 20, 1)
    assert played.gap[0] == pytest.approx(played.slate[0, :, 0] * np.repeat([1e-9, 3e-9], 10))


def test_default_recording_shows_a_change_sharply():
    rounds = set(run(SWITCH, bj.Uniform(), 1000)["round"].values)
    assert {1, 60, 61, 500, 1000} <= rounds
    late = bj.Piecewise(BEFORE_AND_AFTER, at=[70_001])
    assert {70_000, 70_001, 70_003} <= set(late.rounds_to_record(100_000))
    assert late.rounds_to_record(50).max() == 50
    many = bj.Piecewise(BEFORE_AND_AFTER * 1000, at=range(100, 200_000, 100))
    assert len(many.rounds_to_record(10**6)) <= 600


def test_a_sweep_records_every_cells_change():
    swept = bj.sweep(
        lambda at: bj.Piecewise(BEFORE_AND_AFTER, [at]),
        bj.Uniform(),
        grid={"at": [334, 778]},
        horizon=1000,
        runs=4096,
    )
    curves = swept.data.regret_mean.isel(policy=0)
    for at in (334, 778):
        assert curves.sel(at=at, round=at - 1) == pytest.approx(0.5 * (at - 1), rel=0.005)


def test_a_list_of_instances_is_drawn_evenly_and_alike_for_all_policies():
    gaps = [0.1, 0.2, 0.4]
    family = bj.RandomInstances([bj.MultiPlay([0.5, 0.5 - gap]) for gap in gaps])
    met = [steps(family, policy, 1, 3000).means[:, 0, 1] for policy in (bj.Uniform(), bj.Oracle())]
    assert (met[0] == met[1]).all()
    for gap in gaps:
        assert np.isclose(met[0], 0.5 - gap).mean() == pytest.approx(1 / 3, abs=0.04)


def test_each_run_may_have_its_own_change_point():
    def draw(key):
        pieces = [bj.MultiPlay([1.0, 0.0]), bj.MultiPlay([0.0, 1.0])]
        return bj.Piecewise(pieces, at=[jax.random.randint(key, (), 2, 6)])

    rounds_before = (steps(bj.RandomInstances(draw), bj.Oracle(), 6, 200).slate == 0).sum((1, 2))
    assert set(rounds_before) == {1, 2, 3, 4}


def test_a_mean_that_leaves_its_range_for_one_round_is_refused():
    env = bj.Changing(lambda t: bj.MultiPlay([0.5, jnp.where(t == 3, 1.2, 0.4)]))
    with pytest.raises(ValueError, match="outside its range"):
        run(env, bj.Oracle(), 5, runs=1)


def test_traced_pieces_and_change_points_are_checked():
    def play(mean, at):
        pieces = [bj.MultiPlay([0.5, x]) for x in (0.1, mean, 0.2)]
        return bj.rollout(bj.Piecewise(pieces, [3, at]), bj.Oracle(), jax.random.key(0), horizon=9)

    ok = jax.vmap(play)(jnp.array([0.3, 1.3, 0.3]), jnp.array([5, 5, 3])).ok
    assert ok.tolist() == [True, False, False]


THREE = [bj.MultiPlay(MEANS)] * 3
NAMED = [bj.MultiPlay([0.1, 0.2], names=names) for names in ("ab", "ba")]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bj.Piecewise(THREE, [50, 20]), "out of order: round 20 follows round 50"),
        (lambda: bj.Piecewise(THREE, [50]), "at has shape .* 2 in all"),
        (lambda: bj.Piecewise(THREE, [1, 5]), r"at\[0\] is 1, but .* \[2,"),
        (lambda: bj.Piecewise(THREE, [2.5, 5]), r"at\[0\] is 2.5, but must be a whole"),
        (lambda: bj.Piecewise([THREE[0], NAMED[0]], [5]), r"envs\[1\] has 2 arms .* has 5"),
        (lambda: bj.Piecewise([THREE[0], SWITCH], [5]), r"envs\[1\] has 2 plays .* has 1"),
        (lambda: bj.Piecewise([THREE[0], MEANS], [5]), r"envs\[1\] is a list"),
        (lambda: bj.Piecewise(NAMED, [5]), "name their arms differently"),
        (lambda: bj.Piecewise([THREE[0], bj.CascadeClick(MEANS, 1)], 5), "another kind"),
        (lambda: bj.RandomInstances([]), "length of draw is 0"),
        (lambda: bj.RandomInstances(THREE[0]), "must be a list of environments"),
        (lambda: bj.RandomInstances(lambda key: bj.MultiPlay(MEANS)), "does not use its key"),
        (
            lambda: bj.RandomInstances(
                lambda key, rng=np.random.default_rng(0): bj.MultiPlay(  # noqa: B008
                    rng.random(3) * jax.random.uniform(key)
                )
            ),
            "different environments for the same key",
        ),
        (lambda: bj.Changing(lambda t: THREE[0] if t < 5 else THREE[1]), "cannot use `if`"),
        (lambda: bj.Changing(lambda t: MEANS), "f returned a list"),
        (
            lambda: bj.Changing(
                lambda t, rng=np.random.default_rng(0): bj.MultiPlay(rng.random(3))  # noqa: B008
            ),
            "different environments for the same round",
        ),
        (lambda: bj.DiscountedUCB(1.1), "decay is 1.1"),
        (lambda: bj.DiscountedTS(1 - 1e-8), r"memory, 1 / \(1 - decay\), is 1e\+08"),
        (lambda: bj.SlidingWindowUCB(0), "window is 0, but .* 1 to 100,000"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(build(), bj.Oracle(), 5, runs=1)
