"""A GPU's programs, run on whatever device is present."""

from functools import partial
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax._engine import blocks, hardware
from bandit_jax._engine.drivers import lockstep
from bandit_jax._xla.targets import Target
from bandit_jax.random.bits import as_key
from bandit_jax.results.statistics import summarise
from experiments.gpu.choices import LAYOUTS, as_on_a_gpu
from tests.experiment.user_policies import Scripted, always
from tests.multiplay.cases import assert_agrees, run

SMALL, HORIZON = bj.MultiPlay([0.6, 0.3, 0.5], 2, 0.7), 1031  # more than a fused stride
MEASURES = {
    "right": bj.measures.best_set,
    "reward": bj.measures.reward,
    "t": lambda step: step.t,
    "shown": lambda step: step.pulls,
}


@pytest.fixture(scope="module", params=LAYOUTS)
def layout(request):
    with as_on_a_gpu(**LAYOUTS[request.param]):
        yield request.param


def measured(**options):
    return run(SMALL, bj.CUCB(), HORIZON, 64, keep_runs=True, measure=MEASURES, **options)


def test_a_layout_plays_the_runs_of_the_plain_mode(layout):
    with mock.patch.object(lockstep, "_one_round", wraps=lockstep._one_round) as unfused:
        found = measured()
    assert unfused.called == (layout == "arrays")
    with bj.plain_mode():
        expected = measured()
    same = np.isclose(found.final_regret, expected.final_regret, rtol=1e-5)
    assert same.sum() >= 60  # another program may round a near tie the other way
    for name in ("regret", *MEASURES):
        np.testing.assert_allclose(found[name][same], expected[name][same], rtol=1e-5)
    assert (found.t == found["round"]).all()
    assert found.pulls.sum() == 2 * HORIZON


@pytest.mark.slow
def test_a_run_is_the_same_whatever_is_recorded_and_wherever_it_is_sliced(layout):
    few = measured(record_at=[7, 128, 1030])
    with mock.patch.multiple(blocks, _FIRST_SLICE_ELEMENTS=1, _SLICE_SECONDS=0):
        many = measured(record_at=[*range(1, 120), 128, 500, 1030]).sel(round=few["round"])
    for name in ("regret", "final_regret", "effective_pulls", *MEASURES):
        np.testing.assert_array_equal(few[name], many[name])


def test_an_invalid_slate_is_caught(layout):
    with pytest.raises(ValueError, match="slate"):
        run(SMALL, always(2, 2), 5, 64)


def test_equal_ratios_tie(layout):
    def choose(state, setting, t, key):
        scale = jnp.array([1, 3, 7])
        return bj.top(scale * t / (scale * (t + 1000) + 0 * state), 2)

    # With no key, a tie goes to the arm listed first.
    assert run(SMALL, Scripted(choose), 1000, 64).pulls.values.tolist() == [1000, 1000, 0]


def test_the_parts_of_a_block_may_differ_in_layout_and_in_their_numbers():
    policies = [bj.CUCB(), Scripted(lambda state, *_: jnp.argsort(state)[:2])]

    def sweep():
        options = {"grid": {"mean": [0.2, 0.9]}, "horizon": 40, "runs": 32, "keep_runs": True}
        return bj.sweep(lambda mean: bj.MultiPlay([0.6, mean, 0.5], 2), policies, **options).data

    with as_on_a_gpu(**LAYOUTS["fused"]):
        found = sweep()
    with bj.plain_mode():
        assert np.isclose(found.regret, sweep().regret, rtol=1e-5).mean() > 0.98


@pytest.mark.parametrize(("arms", "plays"), [(40, 3), (100, 50), (300, 10)])
def test_a_gpu_ranks_and_indexes_many_arms_as_a_cpu_does(arms, plays):
    def play(scores, words):
        slate = bj.top(scores, plays, as_key(tuple(words)))
        repeating = slate.at[0].set(slate[1]).at[2].set(arms)
        spread = [bj.spread(repeating, x, arms) for x in (True, -jnp.arange(plays))]
        return slate, bj.top(scores, plays), bj.take(scores, jnp.abs(repeating)), spread

    rng = np.random.default_rng(0)
    scores = np.float32(rng.choice([-np.inf, 0, 1, np.inf, *rng.random(20)], (arms, 16)))
    scores[7, 3], words = np.nan, rng.integers(2**32, size=(2, 16), dtype=np.uint32)
    found, expected = (
        jax.jit(partial(target.map_runs, play))(scores, words)
        for target in (Target.GPU, Target.PLAIN)
    )
    jax.tree.map(np.testing.assert_array_equal, found, expected)


def test_leaping_runs_meet_their_exact_regret():
    env, rule = bj.InfiniteArms(), bj.TwoTarget()
    with as_on_a_gpu():
        found = run(env, rule, 1000, record_at=[1000])
    assert_agrees(found, np.ravel(bj.exact_regret(env, rule, horizon=1000))[-1], 0)


def test_statistics_on_the_device_are_the_host_s():
    regret = np.float32(1000 + np.random.default_rng(0).exponential(size=(5, 1001)))
    card = hardware.Hardware.of_gpus(tuple(jax.devices()), 2**20)  # room for four rows at a time
    with mock.patch.object(hardware, "_FEWEST_SENT", 0), mock.patch("numpy.sort", None):
        found = summarise(regret, {}, False, by_rows=card.by_rows)
    for name, expected in summarise(regret, {}, False).items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-12, strict=True)
