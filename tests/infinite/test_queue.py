"""The queue of runs as a GPU would work through it, counted on the CPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax._engine.drivers import queue
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.lanes import Lanes
from bandit_jax._engine.recording import requested_rounds, schedule
from bandit_jax._engine.structure import split
from bandit_jax._xla.targets import Target
from bandit_jax.random.bits import child, seed_words
from tests.infinite.cases import RUNS, final

UNIFORM = bj.InfiniteArms()
T4_BYTES = 15 * 2**30


def block(env, rule, horizon, target, runs=RUNS):
    structure, numbers = split(make_game(env, rule, horizon))
    keys = child(seed_words(0), jnp.arange(runs))
    lanes = Lanes.of(
        structure, (False,) * len(numbers), list(map(jnp.asarray, numbers)), keys, target
    )
    return lanes, jnp.asarray(schedule(requested_rounds(None, horizon)))


def busy_share(lanes, plan):
    """Of all lanes and steps, up to the last visit to the host; and the finished block."""

    def counted(carry, _):
        carry = jax.lax.scan(step, carry, length=queue.STEPS_A_REFILL)
        return queue.refill(lanes, plan, carry[0]), carry[1].mean()

    def step(carry, _):
        is_busy = (carry.playing < lanes.count) & (carry.slot < (plan > 0).sum())
        return queue.step(lanes.subset(carry.playing), plan, carry), is_busy.mean()

    visit = jax.jit(lambda carry: jax.lax.scan(counted, carry, length=queue.GPU_REFILLS_A_VISIT))
    carry, shares = jax.jit(lambda: queue.start(lanes, plan))(), []
    while carry.playing.min() < lanes.count:
        carry, share = visit(carry)
        shares.append(share)
    return np.mean(shares), carry


SLOW = [
    *(bj.CBT(), bj.TwoTarget(), bj.FFailure(), bj.SRun(), bj.RecallingSRun(), bj.MLearning()),
    *(bj.SubsampledGreedy(), bj.IdealisedCBT(), bj.IdealisedEmpiricalCBT(), bj.UCBF(), bj.UCBAIR()),
]


@pytest.mark.parametrize(
    "rule",
    [bj.EmpiricalCBT(), *(pytest.param(rule, marks=pytest.mark.slow) for rule in SLOW)],
    ids=lambda rule: rule.label,
)
def test_a_gpu_keeps_most_lanes_busy_and_plays_the_same_runs(rule):
    horizon = 300 if rule.recalls == "ageing" else 100_000
    lanes, plan = block(UNIFORM, rule, horizon, Target.GPU)
    share, carry = busy_share(lanes, plan)
    assert share > 0.6
    regret = carry.records.regret[(plan > 0).sum() - 1]
    # Another program may round a close call the other way.
    assert np.isclose(regret, final(UNIFORM, rule, horizon), rtol=1e-5).mean() > 0.999


@pytest.mark.parametrize("rule", [bj.EmpiricalCBT(), bj.SubsampledGreedy(), bj.UCBF()])
def test_a_block_of_a_billion_rounds_fits_a_small_gpu(rule):
    lanes, plan = block(bj.InfiniteArms(bj.priors.Sine()), rule, 10**9, Target.GPU)
    forms = jax.tree.leaves(jax.eval_shape(lambda: queue.start(lanes, plan)))
    assert sum(form.size * form.dtype.itemsize for form in forms) < T4_BYTES / 8


def loops(jaxpr):
    """The lengths of the loops in a program, outermost first, with None for an unknown one."""
    for equation in jaxpr.eqns:
        if equation.primitive.name in ("while", "scan"):
            yield equation.params.get("length")
        for value in equation.params.values():
            for inner in value if isinstance(value, tuple) else [value]:
                if hasattr(inner, "eqns"):
                    yield from loops(inner)


@pytest.mark.parametrize(
    "env",
    [
        bj.InfiniteArms(bj.priors.Beta(0.5, 2, high=50), bj.losses.Binomial(50)),
        bj.InfiniteArms(bj.priors.Uniform(9), bj.losses.Poisson()),
        bj.InfiniteArms(losses=bj.losses.Gamma(0.5)),
        bj.ArmPool([[1, 2, 3]]),
    ],
)
def test_a_gpu_asks_the_host_once_in_a_hundred_steps(env):
    lanes, plan = block(env, bj.EmpiricalCBT(), 1000, Target.GPU, runs=16)
    carry = jax.eval_shape(lambda: queue.start(lanes, plan))
    program = jax.make_jaxpr(lambda carry: queue.advance([lanes], plan, [carry], 1))(carry)
    unknown, refills, steps, *inner = loops(program)
    assert unknown is None and refills * steps >= 100 and None not in inner


def test_progress_moves_before_any_run_ends():
    env = bj.InfiniteArms(losses=bj.losses.Exponential())
    lanes, plan = block(env, bj.CBT(), 10**9, Target.PLAIN, runs=4)

    @jax.jit
    def after_one_unit():
        (carry,) = queue.advance([lanes], plan, [queue.start(lanes, plan)], 1)
        return queue.report(lanes, plan, carry)

    report = after_one_unit()
    assert 0 < report.done < 1e-4 and not report.finished
