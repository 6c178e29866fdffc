"""A policy whose scores come from a small neural network, the same for every arm."""

from itertools import pairwise

import equinox as eqx
import jax
import jax.numpy as jnp

import bandit_jax as bj

FEATURES = 4


class NeuralPolicy(eqx.Module):
    """Fills each position in turn from a softmax of the scores of the arms that are left."""

    layers: list

    @classmethod
    def random(cls, key, hidden=(32, 32)):
        layers = []
        for number, (inputs, outputs) in enumerate(pairwise([FEATURES, *hidden, 1])):
            weights = jax.random.normal(jax.random.fold_in(key, number), (outputs, inputs))
            layers.append((weights / inputs**0.5, jnp.zeros((outputs, 1))))
        return cls(layers)

    @property
    def size(self):
        return sum(leaf.size for leaf in jax.tree.leaves(self))

    def scores(self, state, setting):
        clicks, shows = state
        mean, spread = (clicks + 1) / (shows + 2), jax.lax.rsqrt(shows + 2)
        lead = mean - bj.take(mean, bj.top(mean, setting.plays)[-1])
        elapsed = jnp.full_like(mean, shows.sum() / (setting.plays * setting.horizon))
        values = jnp.stack([4 * lead, 4 * spread - 1, 2 * mean - 1, 2 * elapsed - 1])
        for weights, biases in self.layers[:-1]:
            values = jax.nn.relu(weights @ values + biases)
        weights, biases = self.layers[-1]
        return (weights @ values + biases)[0]

    def init(self, setting):
        return jnp.zeros(setting.arms), jnp.zeros(setting.arms)

    def select(self, state, setting, t, key):
        gumbel = -jnp.log(-jnp.log(bj.random.uniform(key, (setting.arms,))))
        return bj.top(self.scores(state, setting) + gumbel, setting.plays), state

    def update(self, state, setting, t, slate, feedback):
        clicks, shows = state
        clicks += bj.spread(slate, feedback.clicks, setting.arms)
        return clicks, shows + bj.spread(slate, 1, setting.arms)

    def log_prob(self, state, setting, slate):
        scores, log_prob = self.scores(state, setting), 0.0
        for arm in slate:
            chosen = jnp.arange(setting.arms) == arm
            log_prob += jnp.where(chosen, jax.nn.log_softmax(scores), 0).sum()
            scores = jnp.where(chosen, -1e9, scores)
        return log_prob
