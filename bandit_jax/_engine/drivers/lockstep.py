"""The driver for games whose runs move in step: `lax.scan` over rounds, with runs innermost."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from bandit_jax._engine.structure import Lanes


class Carry(NamedTuple):
    """Each round overwrites row `slot` of `curve`, and moves on if that round is to be kept."""

    runs: Any
    curve: Float[Array, "records runs"]
    t: Int[Array, ""]
    slot: Int[Array, ""]


def start(lanes: Lanes, schedule: Int[Array, " records"]) -> Carry:
    runs = lanes.map(lambda game, key: game.start(key))
    curve = jnp.zeros((len(schedule), lanes.count), jnp.float32)
    return Carry(runs, curve, jnp.int32(0), jnp.int32(0))


def _one_round(lanes: Lanes, schedule: Int[Array, " records"], carry: Carry) -> Carry:
    t = carry.t + 1

    def step(game: Any, key: Any, run: Any) -> tuple[Any, Array]:
        run = game.step(run, t)
        return run, game.regret(run)

    runs, regret = lanes.map(step, carry.runs)
    curve = lax.dynamic_update_index_in_dim(carry.curve, regret, carry.slot, 0)
    return Carry(runs, curve, t, carry.slot + (t == schedule[carry.slot]))


def advance(
    parts: Sequence[Lanes], schedule: Array, carries: list[Carry], steps: Any, stride: int = 1
) -> list[Carry]:
    """Play `steps` × `stride` more rounds of every part, side by side.

    A GPU asks the host whether to go on once a step, so it is given a long fixed `stride`.
    """

    def one_round(_: Any, carries: list[Carry]) -> list[Carry]:
        return [_one_round(p, schedule, carry) for p, carry in zip(parts, carries, strict=True)]

    def one_stride(_: Any, carries: list[Carry]) -> list[Carry]:
        return lax.fori_loop(0, stride, one_round, carries)

    return lax.fori_loop(0, steps, one_round if stride == 1 else one_stride, carries)


def report(lanes: Lanes, schedule: Array, carry: Carry) -> tuple[Array, Any]:
    """The share of the work that is done, and each run's fault and totals, with runs last."""
    tallies = lanes.map(lambda game, _, run: (game.fault(run), game.totals(run)), carry.runs)
    return carry.t / schedule.max(), tallies
