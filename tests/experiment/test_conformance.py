import itertools

import jax
import jax.numpy as jnp
import pytest

import bandit_jax as bj
from tests.experiment.user_policies import Scripted, always

ENV = bj.MultiPlay([0.2, 0.7, 0.4], plays=2, arm_discount=[0.9, 0.3, 0.6])
CALLS = itertools.count()


def fair(state, setting, t, key):
    return bj.top(state, setting.plays, key)


def impure(state, setting, t, key):
    return bj.top(state, 2, jax.random.fold_in(key, next(CALLS)))


class Growing(Scripted):
    def update(self, state, setting, t, slate, feedback):
        return state + 0.5


class Impossible(Scripted):
    def log_prob(self, state, setting, slate):
        return jnp.log(state.sum())


@pytest.mark.parametrize(
    ("policy", "env"),
    [
        (Scripted(fair), None),
        (bj.SoftElim(), ENV),
        (bj.Oracle(), bj.CascadeClick([0.5, 0.5], 1)),
        (
            Scripted(fair),
            bj.RandomInstances(lambda key: bj.MultiPlay(bj.random.uniform(key, (3,)))),
        ),
    ],
)
def test_a_sound_policy_passes(policy, env):
    bj.check_policy(policy, env)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (always(1, 1), "Scripted, on MultiPlay with K=3, L=2, returned an invalid slate"),
        (always(1), "Scripted .* a slate is 2 integers"),
        (Scripted(lambda state, *_: bj.top(state, 2)), "Scripted.* order in which the arms"),
        (Scripted(impure), "Scripted.* not a pure function"),
        (Scripted(lambda state, *_: [0, 1] if state[0] else [1, 2]), "Scripted .* under jit"),
        (Growing(fair), "Growing .* state changed in a round, from int32"),
        (Impossible(fair), "Impossible.* log_prob that is not finite, in round 1"),
    ],
)
def test_each_fault_is_named(policy, message):
    with pytest.raises(ValueError, match=message):
        bj.check_policy(policy, ENV)


def test_rules_for_infinite_arms_are_checked_on_their_own_environment():
    bj.check_policy(bj.CBT(), bj.InfiniteArms(bj.priors.Uniform(), bj.losses.Bernoulli()))
    with pytest.raises(TypeError, match="CBT cannot play MultiPlay"):
        bj.check_policy(bj.CBT())
