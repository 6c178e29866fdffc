import sys

import jax
import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax._engine import programs
from bandit_jax._engine.hardware import Hardware
from bandit_jax._engine.identity import Identifier
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.planning import Segment, plan
from bandit_jax._engine.recording import requested_rounds
from bandit_jax._engine.tasks import make_task
from tests.multiplay.cases import CASES, MEANS, MODELS

GPU = Hardware(tuple(jax.devices()[:1]), 1, 2, False, 2**30)
GAMES = {label: (MODELS[model](MEANS), policy) for label, (policy, model) in CASES.items()}
GAMES["oracle"] = MODELS["plain"](MEANS), bj.Oracle()
GAMES["by arm"] = bj.MultiPlay(MEANS, 3, arm_discount=MEANS), bj.BCMPTS()
GAMES["exhaustive"] = bj.MultiPlay(MEANS, 3, [0.5, 0.9], MEANS), bj.BCMPTS()
GAMES["approximate"] = bj.MultiPlay(MEANS, 5, [0.5, 0.9, 0.8, 0.7], MEANS), bj.BCMPTS()


def planned(tasks, runs, hardware):
    wanted = [Segment(index, range(runs)) for index in range(len(tasks))]
    return plan(tasks, wanted, hardware, Identifier().identify)


def task_of(env, policy, horizon=1000):
    return make_task("", make_game(env, policy, horizon), requested_rounds(None, horizon))


@pytest.mark.parametrize("name", GAMES)
def test_every_policy_traces_under_x64(name):
    with jax.enable_x64():
        out = jax.eval_shape(
            lambda key: bj.rollout(*GAMES[name], key, horizon=5), jax.random.key(0)
        )
    assert out.final_regret.dtype == np.float32


def test_memory_does_not_grow_with_the_horizon():
    def memory(horizon):
        play = jax.vmap(lambda key: bj.rollout(*GAMES["greedy"], key, horizon=horizon))
        usage = jax.jit(play).lower(bj.run_keys(0, 64)).compile().memory_analysis()
        return usage.temp_size_in_bytes + usage.output_size_in_bytes

    assert memory(10**6) < 1.2 * memory(10**4)


def test_an_identity_sees_code_and_not_numbers():
    env, other = MODELS["plain"](MEANS), bj.MultiPlay(MEANS[::-1], 2, 0.5)
    games = [(env, bj.CUCB()), (other, bj.CUCB(2), 77), (env, bj.CascadeUCB1())]
    first, same, different = (Identifier().identify(task_of(*game).structure) for game in games)
    assert first == same != different


@pytest.mark.parametrize("runs", [1, 7, 100, 5001])
@pytest.mark.parametrize("devices", [1, 3])
@pytest.mark.parametrize("is_cpu", [True, False])
def test_a_plan_holds_each_run_once_and_in_order(runs, devices, is_cpu):
    hardware = Hardware(GPU.devices * devices, 1, 4, is_cpu, 2**22)
    envs = [bj.MultiPlay(np.linspace(0, 1, K), 2, d) for d in (0.5, 1) for K in (3, 9, 500)]
    tasks = [task_of(env, bj.MPTS(), horizon) for env in envs for horizon in (100, 997)]
    seen = [[] for _ in tasks]
    for block in planned(tasks, runs, hardware):
        for part in block.parts:
            assert sum(len(segment.runs) for segment in part.segments) <= part.lanes * devices
            for index, span in part.segments:
                seen[index] += span
    assert seen == [list(range(runs))] * len(tasks)


MAPS_BY_SHAPE = """
import gc, bandit_jax as bj
from bandit_jax._engine import programs
programs._MOST_CACHED = 2
for arms in range(3, 8):
    bj.simulate(bj.MultiPlay([0.5] * arms, 2), bj.MPTS(), horizon=1, runs=256)
    gc.collect()
    print(len(open("/proc/self/maps").readlines()))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
def test_many_shapes_cannot_use_up_the_memory_maps(python):
    first, second, *_, last = map(int, python(MAPS_BY_SHAPE).communicate()[0].split()[-5:])
    assert last - second < second - first, "a program that left the cache was not freed"
    assert (second - first) * programs._MOST_CACHED < 65_530 / 3
