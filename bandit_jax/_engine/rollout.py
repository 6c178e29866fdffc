"""One run as a pure function."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool, Float, Key

from bandit_jax._engine.drivers import lockstep as rounds
from bandit_jax._engine.drivers import queue as leaps
from bandit_jax._engine.game import Fault, make_game
from bandit_jax._engine.recording import requested_rounds, schedule
from bandit_jax._engine.structure import Lanes, Structure, split
from bandit_jax._support.checks import MAX_HORIZON, whole_number
from bandit_jax.random.bits import Words, words


class Rollout(NamedTuple):
    """`regret` follows `record_at`. If `ok` is false, both regrets are NaN."""

    final_regret: Float[Array, ""]
    regret: Float[Array, " records"]
    ok: Bool[Array, ""]


def _many(
    play: Callable[[Lanes], Any], structure: Structure, varies: tuple[bool, ...]
) -> Callable[[list[Array], Words], Any]:
    """`play` over a batch of runs. Each `vmap` around it widens that batch, so that users' own
    batching gets the engine's layout."""
    batch = custom_vmap(lambda numbers, keys: play(Lanes.of(structure, varies, numbers, keys)))

    @batch.def_vmap
    def widen(size: int, batched: Any, numbers: list[Array], keys: Words) -> tuple[Any, Any]:
        count = keys[0].shape[-1]

        def merged(x: Array, outer: bool, inner: bool) -> Array:
            if not (outer or inner):
                return x
            x = x if outer else x[None]
            x = x if inner else x[:, None]
            return jnp.broadcast_to(x, (size, count, *x.shape[2:])).reshape(
                size * count, *x.shape[2:]
            )

        wider = tuple(a or b for a, b in zip(batched[0], varies, strict=True))
        out = _many(play, structure, wider)(
            list(map(merged, numbers, batched[0], varies)),
            (merged(keys[0], batched[1][0], True), merged(keys[1], batched[1][1], True)),
        )
        out = jax.tree.map(lambda x: x.reshape(size, count, *x.shape[1:]), out)
        return out, jax.tree.map(lambda _: True, out)

    return batch


def _play_out(driver: Any, recorded: np.ndarray, lanes: Lanes) -> tuple[Array, Array]:
    plan = jnp.asarray(schedule(recorded))
    steps = int(recorded[-1]) if driver is rounds else np.iinfo(np.int32).max
    (carry,) = driver.advance([lanes], plan, [driver.start(lanes, plan)], steps)
    fault, _ = driver.report(lanes, plan, carry)[1]
    return carry.curve[: len(recorded)].T, fault


def _refuse_derivative(*_: Any) -> Any:
    raise TypeError(
        "rollout cannot be differentiated: its choices are argmaxes, so autodiff would give a "
        "wrong gradient. Use expected_regret, whose gradient is unbiased"
    )


def rollout(
    env: Any, policy: Any, key: Key[Array, ""], *, horizon: int, record_at: Any = None
) -> Rollout:
    """One run, for your own `jit` and `vmap`. Run i of `simulate` has `run_keys(seed, runs)[i]`.

    >>> import bandit_jax as bj
    >>> env = bj.MultiPlay([0.7, 0.5, 0.3], plays=2)
    >>> play = jax.jit(jax.vmap(lambda key: rollout(env, bj.MPTS(), key, horizon=100)))
    >>> play(bj.run_keys(seed=0, runs=8)).final_regret.shape
    (8,)
    """
    horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
    wanted = requested_rounds(record_at, horizon)
    recorded = np.union1d(wanted, [horizon])
    game = make_game(env, policy, horizon)
    structure, numbers = split(game)
    play = partial(_play_out, leaps if game.leaps else rounds, recorded)
    alone = jax.custom_jvp(lambda *args: _many(play, structure, (False,) * len(numbers))(*args))
    alone.defjvp(_refuse_derivative)
    curve, fault = alone(numbers, tuple(word[None] for word in words(key)))
    ok = fault[0] == Fault.NONE
    curve = jnp.where(ok & (game.has_curve | (recorded == horizon)), curve[0], jnp.nan)
    return Rollout(curve[-1], curve[np.searchsorted(recorded, wanted)], ok)
