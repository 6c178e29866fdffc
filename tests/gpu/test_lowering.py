"""What JAX hands to the CUDA compiler. These tests need neither that compiler nor a card."""

import re
from unittest import mock

import jax
import pytest

import bandit_jax as bj
from bandit_jax._engine import programs
from bandit_jax._engine.drivers import lockstep
from bandit_jax._engine.hardware import Hardware
from experiments.gpu.cases import HEADLINE, SKIPPING, Case, every_case
from experiments.gpu.counting import first_block
from experiments.instances import spaced
from tests.experiment.user_policies import Scripted

GPU = Hardware.of_gpus(tuple(jax.devices()[:1]), 2**33)
CASES, SMALL = every_case(), spaced(4, 2)


def lowered(case, runs=64):
    stages = programs.lower(*first_block(case, GPU, runs), GPU.devices, "cuda")
    return stages[1].stage.as_text()


def kernels(text):
    return text.count(f"window_dimensions = array<i64: {lockstep.FUSED_ROUNDS}, 1>")


def is_fused(text):
    return kernels(text) > 0


def host_visits(text):
    """Loops that do not count to a constant, branches, and callbacks."""
    counted = r"stablehlo\.constant [^\n]*\n[^\n]*compare\s+LT[^\n]*\n\s*stablehlo\.return"
    conditions = re.findall(r"cond \{\n(.*?)\} do \{", text, re.DOTALL)
    assert len(conditions) == text.count("stablehlo.while")
    loops = sum(not re.fullmatch(rf"\s*%\w+ = {counted}[^\n]*\s*", c) for c in conditions)
    # A choice between platforms leaves a case on a constant, which XLA folds away.
    branches = text.count("}, {\n") - text.count('"stablehlo.case"(%c')
    return loops + branches + text.count("callback")


def test_the_cases_come_from_the_public_names():
    assert {"TopRank", "Delayed", "EmpiricalCBT", "CBT, Poisson"} <= set(CASES)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CASES if name != SKIPPING])
def test_no_step_waits_for_the_host(name):
    # The one allowed is the outermost loop, over strides.
    assert host_visits(lowered(CASES[name]())) == 1


@pytest.mark.parametrize(
    "scores",
    [
        lambda state, t, key: jax.random.gamma(key, state + 1.0),
        lambda state, t, key: jax.lax.cond(t < 5, lambda: state, lambda: -state),
    ],
)
def test_a_rejection_loop_or_a_branch_is_noticed_and_is_not_fused(scores):
    policy = Scripted(lambda state, _, t, key: bj.top(scores(state, t, key), 2))
    text = lowered(Case(SMALL, policy), lockstep.FEWEST_FUSED_RUNS)
    assert host_visits(text) > 1
    assert not is_fused(text)


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("name", HEADLINE)
def test_many_runs_of_few_arms_are_fused(name, x64):
    with jax.enable_x64(x64):
        assert is_fused(lowered(Case(SMALL, HEADLINE[name]), lockstep.FEWEST_FUSED_RUNS))


@pytest.mark.parametrize(("env", "runs"), [(SMALL, 100), (spaced(50, 3), 10_000)])
def test_few_runs_or_many_arms_keep_their_arrays(env, runs):
    assert not is_fused(lowered(Case(env, bj.CUCB()), runs))


def traced_rollout(policy_of=lambda _: bj.CUCB()):
    def play(key, number):
        return bj.rollout(SMALL, policy_of(number), key, horizon=10)

    keys = bj.run_keys(0, lockstep.FEWEST_FUSED_RUNS)
    return jax.jit(jax.vmap(play, (0, None))).trace(keys, 1.0)


def test_rollout_builds_a_gpu_s_program_only_when_it_is_lowered_for_one():
    with mock.patch.object(lockstep, "_fused_step", wraps=lockstep._fused_step) as built:
        traced = traced_rollout()
        assert not is_fused(traced.lower(lowering_platforms=("cpu",)).as_text())
        assert not built.called
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert built.call_count == 1
    assert is_fused(text)
    assert host_visits(text) == 1


def test_a_policy_that_captures_a_traced_value_is_fused_too():
    def policy_of(number):
        return Scripted(lambda state, *_: bj.top(state * number, 2))

    assert is_fused(traced_rollout(policy_of).lower(lowering_platforms=("cuda",)).as_text())
