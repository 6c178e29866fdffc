"""Policies and environments as users might write them."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import bandit_jax as bj


class Coin(eqx.Module):
    """Shows arm 1 with probability `bias`."""

    bias: float

    def init(self, setting):
        return None

    def select(self, state, setting, t, key):
        return jax.random.bernoulli(key, self.bias, (1,)).astype(int), state

    def update(self, state, setting, t, slate, feedback):
        return state

    def log_prob(self, state, setting, slate):
        return jnp.log(jnp.where(slate[0] == 1, self.bias, 1 - self.bias))


def explorer(field, length):
    """Alternates between two arms for `length` rounds, held in `field`, then keeps to arm 0."""

    class Explorer(eqx.Module):
        __annotations__ = {field: float}

        def init(self, setting):
            return None

        def select(self, state, setting, t, key):
            return jnp.where(t <= getattr(self, field), t % 2, 0)[None], state

        def update(self, state, setting, t, slate, feedback):
            return state

    return Explorer(length)


class Recurrent(eqx.Module):
    """Its logits begin at `first`, and are a recurrent function of the clicks."""

    first: jax.Array
    mixing: jax.Array
    gain: float

    @classmethod
    def make(cls):
        return cls(np.array([0.3, -0.2]), np.array([[0.8, -0.4], [0.1, 0.7]]), 1.5)

    def advanced(self, state, arm, click):
        return jnp.tanh(self.mixing @ state) + self.gain * (click - 0.5) * (jnp.arange(2) == arm)

    def init(self, setting):
        return jnp.asarray(self.first)

    def select(self, state, setting, t, key):
        return jax.random.categorical(key, state)[None], state

    def update(self, state, setting, t, slate, feedback):
        return self.advanced(state, slate[0], feedback.clicks[0])

    def log_prob(self, state, setting, slate):
        return jax.nn.log_softmax(state)[slate[0]]

    def logits(self, state):
        return state

    def regret(self, means, horizon):
        """Exact, as a sum over every history."""
        states, chances, regret = jnp.asarray(self.first)[None], jnp.ones(1), 0.0
        arms, clicks = jnp.array([0, 0, 1, 1]), jnp.array([0, 1, 0, 1])
        for _ in range(horizon):
            shown = chances[:, None] * jax.nn.softmax(jax.vmap(self.logits)(states))
            regret += shown.sum(axis=0) @ (means.max() - means)
            chances = (shown[:, arms] * jnp.where(clicks, means[arms], 1 - means[arms])).ravel()
            each = jax.vmap(jax.vmap(self.advanced, (None, 0, 0)), (0, None, None))
            states = each(states, arms, clicks).reshape(-1, 2)
        return regret


class StepsInSelect(Recurrent):
    """The same kind of policy, whose `select` advances the state before it draws."""

    def logits(self, state):
        return jnp.tanh(self.mixing @ state)

    def advanced(self, state, arm, click):
        return self.logits(state) + self.gain * (click - 0.5) * (jnp.arange(2) == arm)

    def select(self, state, setting, t, key):
        return super().select(self.logits(state), setting, t, key)

    def update(self, state, setting, t, slate, feedback):
        return state + self.gain * (feedback.clicks[0] - 0.5) * (jnp.arange(2) == slate[0])


class Network(eqx.Module):
    """Scores each arm from its counts, with one hidden layer."""

    into: jax.Array
    out: jax.Array

    @classmethod
    def make(cls, hidden):
        rng = np.random.default_rng(0)
        return cls(rng.normal(size=(hidden, 3)), rng.normal(size=hidden) / hidden**0.5)

    def logits(self, state):
        clicks, shows = state
        features = jnp.stack(
            [(clicks + 1) / (shows + 2), (shows + 1) ** -0.5, jnp.ones_like(shows)]
        )
        return self.out @ jnp.tanh(self.into @ features)

    def init(self, setting):
        return jnp.zeros((2, setting.arms))

    def select(self, state, setting, t, key):
        return jax.random.categorical(key, self.logits(state))[None], state

    def update(self, state, setting, t, slate, feedback):
        shown = jnp.arange(setting.arms) == slate[0]
        return state + jnp.stack([shown * feedback.clicks[0], shown])

    def log_prob(self, state, setting, slate):
        return jax.nn.log_softmax(self.logits(state))[slate[0]]


class Tiring(bj.Environment):
    """Each click multiplies the arm's rate by `wear`. Regret is against a rate of 1."""

    rate: float
    wear: float
    scored: bool = eqx.field(static=True, default=True)
    arms, plays = 2, 1

    def init(self, key):
        return jnp.array([1.0, 0.5]) * self.rate

    def step(self, state, t, slate, key):
        rate = state[slate[0]]
        click = jax.random.bernoulli(key, rate)
        log_prob = jnp.log(jnp.where(click, rate, 1 - rate)) if self.scored else None
        worn = jnp.where(click & (jnp.arange(2) == slate[0]), state * self.wear, state)
        feedback = bj.Feedback(click.astype(jnp.int32)[None])
        return bj.Response(feedback, 1 - rate, log_prob=log_prob), worn
