"""Compiles the engine's real programs for a card, and counts what a step of each costs."""

import os
from typing import NamedTuple

import jax

import bandit_jax as bj
from bandit_jax._engine import programs
from bandit_jax._engine.blocks import block_inputs
from bandit_jax._engine.drivers.queue import STEPS_A_REFILL
from bandit_jax._engine.identity import Identifier
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.planning import Segment, plan
from bandit_jax._engine.recording import requested_rounds
from bandit_jax._engine.tasks import make_task
from experiments.gpu.hlo import Module

RUNS = 20_000


class Counts(NamedTuple):
    """A step is a round, or a leap. `launches` and `bytes` are for one step, the bytes for one
    lane. `steps` and `waits` are for the time between two of the driver's visits to the host."""

    is_fused: bool
    launches: float
    bytes: float
    waits: int
    steps: int
    lanes: int
    memory: int
    compile_seconds: float


def first_block(case, hardware, runs=RUNS):
    """The recipe and the inputs of the first block that `simulate` would run."""
    game, identify = make_game(*case), Identifier().identify
    tasks = [make_task("", game, requested_rounds(None, case.horizon))]
    block = plan(tasks, [Segment(0, range(runs))], hardware, identify)[0]
    recipe = programs.Recipe.of(block, tasks, hardware, identify)
    return recipe, block_inputs(block, tasks, 0, hardware)


def _cpu_seconds():
    return sum(os.times()[:4])


def _count(compiled, lanes, steps_a_trip, began):
    seconds, module = _cpu_seconds() - began, Module(compiled.as_text())
    visit = max(filter(module.loops, module.visits()), key=module.cost)
    stride = max(module.loops(visit), key=lambda loop: module.cost(loop.called("body")))
    window, cost = module.window(stride.called("body")), module.cost(visit)
    steps, usage = (stride.trips or 1) * window * steps_a_trip, compiled.memory_analysis()
    memory = usage.argument_size_in_bytes + usage.temp_size_in_bytes
    memory += usage.output_size_in_bytes - usage.alias_size_in_bytes
    launches, moved = cost.launches / steps, cost.bytes / steps / lanes
    return Counts(window > 1, launches, moved, cost.waits, steps, lanes, memory, seconds)


def through_simulate(case, hardware, runs=RUNS):
    began = _cpu_seconds()
    recipe, inputs = first_block(case, hardware, runs)
    stages = programs.lower(recipe, inputs, hardware.devices)
    advance = programs.compile_program(stages).advance
    if not recipe.driver.queues:
        return _count(advance, inputs.runs[0].size, 1, began)
    return _count(advance, stages[0].stage.out_info[0].playing.size, STEPS_A_REFILL, began)


def through_rollout(case, hardware, runs=RUNS):
    """For policies that play round by round."""
    began, card = _cpu_seconds(), jax.sharding.SingleDeviceSharding(hardware.devices[0])
    keys = jax.ShapeDtypeStruct((runs,), jax.random.key(0).dtype, sharding=card)
    play = jax.jit(
        jax.vmap(lambda key: bj.rollout(case.env, case.policy, key, horizon=case.horizon))
    )
    return _count(play.lower(keys).compile(), runs, 1, began)
