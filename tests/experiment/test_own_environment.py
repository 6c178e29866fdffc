import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj

RNG = np.random.default_rng(0)


class Swapping(bj.Environment):
    """Two arms with means 0.8 and 0.3, which change places after each round that shows arm 0."""

    arms, plays = 2, 1

    def init(self, key):
        return jnp.array([0.8, 0.3])

    def truth(self, means, t):
        return bj.Truth(means, bj.top(means, 1))

    def respond(self, means, arm, key):
        paid = jax.random.bernoulli(key, means[arm])
        return bj.Response({"paid": paid, "hint": means[::-1]}, 0.8 - means[arm], paid)

    def step(self, means, t, slate, key):
        return self.respond(means, slate[0], key), jnp.where(slate[0] == 0, means[::-1], means)


class FollowsHints(eqx.Module):
    """Shows arm 0, then whichever arm the last hint rates lowest."""

    def init(self, setting):
        return jnp.array([0.0, 1.0])

    def select(self, hint, setting, t, key):
        return bj.top(-hint, 1), hint

    def update(self, hint, setting, t, slate, feedback):
        return feedback["hint"]


def test_state_and_feedback_of_any_form_reach_the_policy_and_measures():
    measure = {"lead": lambda step: step.slate[0], "first": lambda step: step.means[0]}
    measure |= {"right": bj.measures.best_set, "paid": lambda step: step.feedback["paid"]}
    data = bj.simulate(Swapping(), FollowsHints(), horizon=4, runs=4096, measure=measure).data
    np.testing.assert_array_equal(data.lead_mean[0], [0, 0, 1, 0])
    np.testing.assert_allclose(data.first_mean[0], [0.8, 0.3, 0.8, 0.8], rtol=1e-6)
    np.testing.assert_array_equal(data.right_mean[0], [1, 0, 0, 1])
    np.testing.assert_allclose(data.regret_mean[0], [0, 0.5, 1, 1], atol=1e-6)
    assert (abs(data.paid_mean[0] - [0.8, 0.3, 0.3, 0.8]) < 4.5 * data.paid_stderr[0]).all()


@pytest.mark.slow
@pytest.mark.parametrize("env", [Swapping(), bj.CascadeClick([0.2, 0.7, 0.4], 2, [0.5, 0.9])])
def test_a_sound_environment_passes(env):
    bj.check_environment(env)


def altered(change):
    class Broken(Swapping):
        def respond(self, means, arm, key):
            response = super().respond(means, arm, key)
            return response._replace(**change(response))

    return Broken()


class Shrinking(Swapping):
    def step(self, means, t, slate, key):
        return super().step(means, t, slate, key)[0], means[:1]


class Sizeless(bj.Environment):
    step = Swapping.step


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (altered(lambda r: {"gap": -r.gap}), "no slate can beat the best"),
        (altered(lambda r: {"gap": r.gap + 0.1}), "to the best slate of its truth"),
        (altered(lambda r: {"gap": r.gap / 2}), "rewards fall short"),
        (altered(lambda r: {"gap": r.gap * RNG.random()}), "not a pure function"),
        (altered(lambda r: {"gap": r.gap[None]}), "must be one number"),
        (altered(lambda r: {"gap": 1.0 if r.gap else 0.0}), "under jit and vmap"),
        (altered(lambda r: {"feedback": bj.Feedback(r.gap[None])}), "each 0 or 1"),
        (Shrinking(), "Shrinking .* state changed"),
        (Sizeless(), "must give arms and plays"),
    ],
)
def test_each_fault_is_named(env, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bj.check_environment(env)


def test_a_nan_gap_is_an_error_in_simulate():
    with pytest.raises(ValueError, match="gap was NaN"):
        bj.simulate(altered(lambda r: {"gap": r.gap * jnp.nan}), FollowsHints(), horizon=2, runs=1)
