"""Environments whose model changes from round to round."""

from collections.abc import Callable, Iterable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Key

from bandit_jax._support.checks import MAX_HORIZON, Range, array_library, is_traced, real_array
from bandit_jax._xla.barriers import stored
from bandit_jax._xla.tracing import Traced
from bandit_jax.multiplay import relay
from bandit_jax.multiplay.relay import Models, Relay, Relayed, Stack
from bandit_jax.protocols import Environment, Response, Round, RoundKey, Slate

_CHANGE_POINT = Range(2, MAX_HORIZON, whole=True)
_EVENLY_RECORDED = 100
_RECORDED_AT_CHANGES = 500
_RECORDED_AT_A_CHANGE = 16


def _evenly_spaced(horizon: int) -> Int[np.ndarray, " n"]:
    return np.ceil(np.arange(1, _EVENLY_RECORDED + 1) * horizon / _EVENLY_RECORDED).astype(int)


def _in_memory(model: Environment) -> Environment:
    """So that a round's model is worked out once, and not again for every run."""
    return jax.tree.map(lambda leaf: stored(leaf) if eqx.is_array(leaf) else leaf, model)


def _change_points(at: Any, pieces: int) -> Int[Array | np.ndarray, " n"]:
    xp = array_library(at)
    at = xp.atleast_1d(jnp.asarray(at) if is_traced(at) else real_array("at", at))
    if at.shape != (pieces - 1,):
        raise ValueError(
            f"at has shape {at.shape}, but must give the first round of each environment after "
            f"the first: {pieces - 1} in all"
        )
    _CHANGE_POINT.check("at", at)
    if xp is np and len(late := np.flatnonzero(np.diff(at) <= 0)):
        raise ValueError(
            f"at is out of order: round {at[late[0] + 1]:.0f} follows round {at[late[0]]:.0f}, "
            "but change points must increase"
        )
    return xp.ceil(at).astype(np.int32)


class Piecewise(Relay):
    """One environment after another. Regret is against each round's own best slate.

    Args:
        envs: The environments, in order. They may differ in their numbers only.
        at: The change points: `at[i]` is the first round of `envs[i + 1]`.

    >>> import bandit_jax as bj
    >>> env = Piecewise([bj.MultiPlay([0.7, 0.3]), bj.MultiPlay([0.3, 0.7])], at=[1001])
    """

    envs: Models
    at: Int[Array | np.ndarray, " changes"]

    def __init__(self, envs: Iterable[Environment], at: Any) -> None:
        self.envs = relay.listed("envs", envs)
        self.at = _change_points(at, len(self.envs))
        if len({getattr(env, "names", None) for env in self.envs} - {None}) > 1:
            raise ValueError("envs name their arms differently, but must list them in one order")

    @property
    def names(self) -> tuple[str, ...] | None:
        return relay.shared_names(self.envs)

    def _example(self) -> Any:
        return relay.first_of(self.envs)

    def rounds_to_record(self, horizon: int) -> Int[np.ndarray, " n"]:
        """The last round before each change, rounds ever further after it, and an even spread."""
        rounds = [_evenly_spaced(horizon)]
        if eqx.is_array(self.at) and not is_traced(self.at):
            before = np.asarray(self.at)[np.asarray(self.at) <= horizon] - 1
            each = min(_RECORDED_AT_CHANGES // max(len(before), 1), _RECORDED_AT_A_CHANGE)
            lengths = np.diff(before, append=horizon)
            after = np.round((lengths[:, None] + 1.0) ** np.linspace(0, 1, each)) - 1
            rounds.append((before[:, None] + after).ravel().astype(int))
        return np.unique(np.concatenate(rounds))

    def prepared(self) -> Environment:
        return eqx.tree_at(lambda env: env.envs, self, Stack.of(self.envs))

    def init(self, key: Key[Array, ""]) -> Relayed:
        return Relayed(None, Stack.of(self.envs).pick(jnp.int32(0)).init(key))

    def model(self, state: Relayed, t: Round) -> Environment:
        return _in_memory(Stack.of(self.envs).pick(jnp.sum(t >= self.at, dtype=jnp.int32)))

    def in_range(self, state: Relayed) -> Bool[ArrayLike, ""]:
        in_order = (jnp.diff(jnp.asarray(self.at), prepend=1) > 0).all()
        return in_order & Stack.of(self.envs).all_valid(state.inner)


class Changing(Relay):
    """A model that is a function of the round. Regret is against each round's own best slate.

    Args:
        f: A traceable function from the round t, counted from 1, to that round's environment.
        **parameters: Numbers or arrays that `f` takes by keyword. Unlike numbers written into
            `f`, they can be swept without compiling again, and have gradients.

    >>> import bandit_jax as bj
    >>> def drifting(t, period):
    ...     return bj.MultiPlay([0.5, 0.5 + 0.3 * jnp.sin(2 * jnp.pi * t / period)])
    >>> env = Changing(drifting, period=1000)
    """

    f: Callable[..., Environment] = eqx.field(static=True)
    parameters: dict[str, Float[ArrayLike, "..."]]

    def __init__(self, f: Callable[..., Environment], **parameters: Any) -> None:
        if not callable(f):
            raise TypeError(f"f is a {type(f).__name__}, but must be a function of the round")
        self.f = f
        self.parameters = {name: real_array(name, value) for name, value in parameters.items()}

    def _at(self, t: Round) -> Environment:
        return self.f(t, **jax.tree.map(jnp.asarray, self.parameters))

    def _example(self) -> Any:
        try:
            return relay.example_of("f", self._at, jnp.int32(1))
        except jax.errors.JAXTypeError as error:
            raise TypeError(
                "f is given the round as a traced array, so it cannot use `if`, math or NumPy on "
                "it: use jax.numpy, with jnp.where to branch, or Piecewise"
            ) from error

    @property
    def names(self) -> tuple[str, ...] | None:
        return getattr(self._example(), "names", None)

    def rounds_to_record(self, horizon: int) -> Int[np.ndarray, " n"]:
        return _evenly_spaced(horizon)

    def prepared(self) -> Environment:
        def numbers(t: Round) -> Any:
            return eqx.filter(self._at(t), eqx.is_array_like)

        if Traced.of(numbers, jnp.int32(1)).text() != Traced.of(numbers, jnp.int32(1)).text():
            raise ValueError(
                "the f of Changing gives different environments for the same round. It is traced, "
                "not called in every round: draw any random numbers first, and index them by t"
            )
        return self

    def init(self, key: Key[Array, ""]) -> Relayed:
        """The relay's own state is whether every model so far was valid."""
        return Relayed(jnp.array(True), relay.ready(self._at(jnp.int32(1))).init(key))

    def model(self, state: Relayed, t: Round) -> Environment:
        return _in_memory(relay.ready(self._at(t)))

    def step(
        self, state: Relayed, t: Round, slate: Slate, key: RoundKey
    ) -> tuple[Response, Relayed]:
        response, state = super().step(state, t, slate, key)
        valid = state.own & relay.is_valid(self.model(state, t), state.inner)
        return response, state._replace(own=valid)

    def in_range(self, state: Relayed) -> Bool[ArrayLike, ""]:
        return state.own
