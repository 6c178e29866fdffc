from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax.experiment.labels import labelled
from tests.multiplay import plain_history as plain
from tests.multiplay.cases import MEANS, assert_agrees, assert_agrees_with_history, run, steps

ENV = bj.MultiPlay(MEANS, 2, 0.7)
WAITING = {
    "delayed": (bj.Delayed(bj.BCMPTS(), 9), lambda t: t - 10),
    "batched": (bj.Batched(bj.BCMPTS(), 16), lambda t: (t - 1) // 16 * 16),
}


@pytest.mark.parametrize("name", WAITING)
def test_agrees_with_plain_numpy(name):
    policy, seen = WAITING[name]
    rule = partial(plain.thompson, corrected=True)
    assert_agrees_with_history(ENV, policy, rule, lambda t: MEANS, lambda t: [1, 0.7], seen=seen)


@pytest.mark.parametrize(
    ("policy", "rounds"), [(bj.Delayed(bj.BCMPTS(), 9), 10), (bj.Batched(bj.BCMPTS(), 50), 50)]
)
def test_a_policy_whose_feedback_never_arrives_plays_uniformly(policy, rounds):
    gap = 0.8 + 0.7 * 0.6 - 1.7 * np.mean(MEANS)
    assert_agrees(run(ENV, policy, rounds, record_at=[rounds]), rounds * gap, 0)


class Clerk(bj.Policy):
    """Files each round's note from `select`, with all that `update` is given, under its round."""

    def init(self, setting):
        return {"note": jnp.int32(0), "file": jnp.zeros((13, 4))}

    @jax.jit
    def select(self, state, setting, t, key):
        return bj.ops.shuffled(setting.arms, key, 2), state | {"note": 100 * t}

    def update(self, state, setting, t, slate, feedback):
        row = jnp.array([state["note"], slate[0], feedback.rewards[0], setting.reach(slate)[1]])
        return state | {"file": state["file"].at[t].add(row)}


@pytest.mark.parametrize(
    ("policy", "known_after"),
    [
        (bj.Delayed(Clerk(), 0), lambda t: t),
        (bj.Delayed(Clerk(), 3), lambda t: max(t - 3, 0)),
        (bj.Batched(Clerk(), 5), lambda t: t // 5 * 5),
        (bj.Delayed(bj.Batched(Clerk(), 4), 2), lambda t: max(t - 2, 0) // 4 * 4),
    ],
)
def test_feedback_arrives_once_on_time_and_with_its_own_round(policy, known_after):
    pieces = [bj.MultiPlay(MEANS, 2, x, rewards=bj.rewards.Gaussian()) for x in (0.75, 0.25)]
    played = jax.tree.map(lambda x: x[0], steps(bj.Piecewise(pieces, [6]), policy, 12, 1))
    state = played.state
    while not isinstance(state, dict):
        state = state.inner
    first = played.slate[:, 0], played.feedback.rewards[:, 0]
    rows = np.column_stack([100 * played.t, *first, np.where(played.t < 6, 0.75, 0.25)])
    for t in range(1, 13):
        expected = np.zeros((13, 4))
        expected[1 : 1 + known_after(t)] = rows[: known_after(t)]
        np.testing.assert_array_equal(state["file"][t - 1], expected)


def test_a_state_that_both_steps_write_is_refused():
    class Muddled(Clerk):
        def update(self, state, setting, t, slate, feedback):
            return state | {"note": state["note"] + 1}

    with pytest.raises(ValueError, match=r"Muddled's select and update both write .*note"):
        run(ENV, bj.Delayed(Muddled(), 3), 5)


def test_a_wrapper_passes_on_what_its_policy_declares():
    assert bj.Delayed(bj.Batched(Clerk(), 2), 1).label == "delayed-batched-clerk"
    assert bj.Delayed(bj.Oracle(), 1).clairvoyant and not bj.Delayed(bj.MPTS(), 1).clairvoyant
    assert hasattr(bj.Batched(bj.MPTS()), "log_prob")
    assert not hasattr(bj.Batched(bj.CUCB()), "log_prob")


def test_twin_wrappers_are_labelled_by_what_differs():
    twins = [bj.Delayed(bj.CUCB(exploration), 5) for exploration in (1, 2)]
    assert list(labelled([twins])[0]) == [f"delayed-cucb(exploration={c})" for c in (1, 2)]


def test_a_wrapped_parameter_that_is_traced_is_checked():
    def play(epsilon):
        policy = bj.Batched(bj.EpsilonGreedy(epsilon), 2)
        return bj.rollout(ENV, policy, jax.random.key(0), horizon=2).ok

    assert jax.vmap(play)(jnp.array([0.5, 1.5])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bj.Delayed(bj.MPTS(), -1), "rounds is -1, but .* 0 to 100,000"),
        (lambda: bj.Delayed(bj.MPTS, 5), "policy is .* multi-play policy"),
        (lambda: bj.Batched(bj.CBT(), 5), "policy is .* multi-play policy"),
        (lambda: bj.Batched(bj.MPTS(), 2.5), "every is 2.5, but must be a whole number"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
