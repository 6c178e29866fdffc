"""Which games skip. Nothing here is compiled."""

import jax
import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax._engine import programs
from bandit_jax._engine.drivers.lockstep import FEWEST_FUSED_RUNS
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.measuring import Measures
from bandit_jax._engine.structure import split
from bandit_jax.multiplay.policies.thompson import Thompson
from bandit_jax.multiplay.skipping.game import SkippingGame
from experiments.gpu.cases import Case
from experiments.gpu.counting import first_block
from tests.gpu.test_lowering import GPU, host_visits, kernels
from tests.multiplay.skipping.cases import EASY, FALLING, MEASURES

ENV = bj.MultiPlay(EASY, 2, 0.7)
LONG = 10**6


class Renamed(bj.MPTS):
    label = "renamed"


class Forgetful(bj.MPTS):
    def update(self, state, setting, t, slate, feedback):
        return state


class Sharper(bj.BCMPTS):
    def shapes(self, state):
        return tuple(shape**2 for shape in super().shapes(state))


class Drifting(bj.MultiPlay):
    def step(self, state, t, slate, key):
        return super().step(state, t, slate[::-1], key)


def drawn(**options):
    return bj.RandomInstances(lambda key: bj.MultiPlay(jax.random.uniform(key, (5,)), 2, **options))


def skips(env=ENV, policy=bj.MPTS(), horizon=LONG, **measures):  # noqa: B008
    game = make_game(env, policy, horizon, Measures(tuple(measures.items())))
    return isinstance(game, SkippingGame)


COVERED = [
    ENV,
    bj.PositionBased(EASY, FALLING),
    bj.PositionBased(EASY, FALLING, known=False),
    bj.MultiPlay(EASY, 1),
    bj.MultiPlay(EASY, 5, 0.9),
    drawn(discount=0.5),
    bj.RandomInstances([ENV, bj.MultiPlay(EASY, 2, 0.5)]),
]


@pytest.mark.parametrize("env", COVERED)
def test_independent_clicks_are_skipped_in_either_precision(env):
    assert skips(env)
    structure, numbers = split(make_game(env, bj.MPTS(), LONG))

    def keeps_its_form(numbers, key):
        game = structure.build(numbers)
        return jax.lax.fori_loop(0, 1, lambda _, x: game.leap(x, key), game.runner(key))

    with jax.enable_x64():
        forms = jax.eval_shape(keeps_its_form, numbers, (np.uint32(0), np.uint32(0)))
    assert {form.dtype.itemsize for form in jax.tree.leaves(forms)} == {1, 4}


@pytest.mark.parametrize(
    "env",
    [
        bj.MultiPlay(EASY, 2, skip=False),
        bj.PositionBased(EASY, FALLING, skip=False),
        bj.MultiPlay(EASY, 2, 0.7, scanning=True),
        bj.MultiPlay(EASY, 2, arm_discount=EASY),
        bj.MultiPlay(EASY, 2, rewards=bj.rewards.Beta(4.0)),
        bj.CascadeClick(EASY, 2),
        bj.Piecewise([ENV, ENV], at=[10]),
        Drifting(EASY, 2),
        drawn(skip=False),
        drawn(scanning=True),
        bj.RandomInstances([ENV, bj.MultiPlay(EASY, 2, 0.5, skip=False)]),
    ],
)
def test_other_environments_play_every_round(env):
    assert not skips(env)


def test_only_the_two_rules_as_written_are_skipped(monkeypatch):
    assert all(skips(policy=p) for p in (bj.BCMPTS(temperature=2.0), bj.MPTS(), Renamed()))
    others = Forgetful(), Sharper(), bj.IMPTS(), bj.CascadeTS(), bj.Delayed(bj.MPTS(), 5)
    assert not any(skips(policy=p) for p in (*others, bj.BCMPTS(optimiser=bj.slates.exhaustive)))
    monkeypatch.setattr(Thompson, "draws", lambda *_: 2)
    assert not skips()


def test_a_short_run_has_the_program_of_playing_every_round():
    on, off = (bj.MultiPlay(EASY, 2, skip=skip) for skip in (True, False))
    assert (
        split(make_game(on, bj.MPTS(), 100_000))[0] == split(make_game(off, bj.MPTS(), 100_000))[0]
    )


def test_measures_of_what_a_leap_knows_leave_skipping_on():
    assert skips(**MEASURES, scaled=lambda step: step.regret / step.t + step.means[step.best[0]])


@pytest.mark.parametrize(
    "measure",
    [
        lambda step: step.slate[0],
        lambda step: step.state.clicks,
        lambda step: step.feedback.clicks,
        bj.measures.reward,
        bj.measures.total(lambda step: step.gap * step.t),
        bj.measures.last(lambda step: step.pulls[0] < 10),
    ],
)
def test_any_other_measure_turns_it_off(measure):
    assert not skips(fine=bj.measures.best_set, other=measure)


@pytest.mark.parametrize(("runs", "fused"), [(64, 0), (FEWEST_FUSED_RUNS, 1)])
def test_on_cuda_no_leap_waits_for_the_host_and_loud_rounds_are_fused(runs, fused):
    block = first_block(Case(bj.MultiPlay(EASY[:3], 2, 0.7), bj.BCMPTS(), LONG), GPU, runs)
    text = programs.lower(*block, GPU.devices, "cuda")[1].stage.as_text()
    # The loop over passes, its choice of work, and a loop over strides for each kind of work.
    assert host_visits(text) == 4
    assert kernels(text) == fused  # the rounds: a leap is too long for a kernel
