"""What XLA's GPU compiler makes of the programs. `make test-gpu-compiler` installs it."""

import importlib.util

import jax
import pytest

import bandit_jax as bj
from experiments.gpu import counting
from experiments.gpu.cards import CARDS, JAX_SHARE, hardware
from experiments.gpu.cases import HEADLINE, MEASURES, Case
from experiments.instances import DISCOUNTED, spaced
from tests.experiment.user_policies import Scripted

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("jax_plugins"), reason="JAX's CUDA plugin is not installed"
)


def assert_within(counts, launches):
    assert counts.launches <= launches + 0.1  # a round's share of the launches between strides
    assert counts.waits == 0
    assert counts.steps >= 100


@pytest.mark.parametrize(
    ("count", "name", "arms", "plays"),
    [
        (counting.through_simulate, "bc-mp-ts", 9, 3),
        (counting.through_simulate, "mp-ts", 2, 1),
        (counting.through_simulate, "kl-ucb", 9, 3),
        (counting.through_rollout, "my-thompson", 9, 3),
        (counting.through_rollout, "cucb", 16, 4),
    ],
)
def test_a_fused_round(count, name, arms, plays):
    counts = count(Case(spaced(arms, plays), HEADLINE[name]), hardware("h100"))
    assert counts.is_fused
    assert_within(counts, 1.5)
    assert 8 * arms < counts.bytes <= 48 * arms


def test_measures_add_little():
    counts = counting.through_simulate(
        Case(DISCOUNTED, bj.CUCB(), measures=MEASURES), hardware("h100")
    )
    assert_within(counts, 2)
    assert counts.bytes <= 48 * DISCOUNTED.arms


@pytest.mark.parametrize(("plays", "launches"), [(10, 15), (50, 20)])
def test_a_round_of_many_arms(plays, launches):
    assert_within(
        counting.through_simulate(Case(spaced(100, plays), bj.MPTS()), hardware("h100")), launches
    )


@pytest.mark.parametrize("rule", [bj.CBT(), bj.EmpiricalCBT()])
def test_a_leap_never_waits_and_its_block_fits_a_small_card(rule):
    counts = counting.through_simulate(Case(bj.InfiniteArms(), rule), hardware("t4"))
    assert_within(counts, 40)
    # Two blocks run at a time.
    assert 2 * counts.memory < JAX_SHARE * CARDS["t4"].memory_gb * 1e9


def test_a_loop_of_unknown_length_is_counted_as_a_wait():
    policy = Scripted(lambda state, _, t, key: bj.top(jax.random.gamma(key, state + 1.0), 1))
    counts = counting.through_simulate(Case(spaced(2, 1), policy), hardware("h100"))
    assert counts.waits >= counts.steps
