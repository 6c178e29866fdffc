"""Policies as a user would write them."""

from collections.abc import Callable

import equinox as eqx
import jax.numpy as jnp


class Scripted(eqx.Module):
    """Shows `choose(state, setting, t, key)`, and keeps each arm's clicks as its state."""

    choose: Callable

    def init(self, setting):
        return jnp.zeros(setting.arms, jnp.int32)

    def select(self, state, setting, t, key):
        return self.choose(state, setting, t, key), state

    def update(self, state, setting, t, slate, feedback):
        return state.at[slate].add(feedback.clicks)


def always(*slate):
    return Scripted(lambda *_: jnp.array(slate))
