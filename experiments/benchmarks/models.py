"""Other rewards, change and late feedback beside their numba loop, on one core."""

import jax.numpy as jnp
import numpy as np

import bandit_jax as bj
from bandit_jax._engine.recording import default_rounds
from experiments.benchmarks import numba_models
from experiments.benchmarks.timing import heading, ours, row, warm

MEANS = np.linspace(0.9, 0.1, 9)


class Drift:
    """The model of round t. The numba loop reads `means` for all rounds at once."""

    def means(self, t, xp):
        return 0.5 + 0.4 * xp.sin(2 * np.pi * (t / 1000 + np.arange(9) / 9))

    def __call__(self, t):
        return bj.MultiPlay(self.means(t, jnp), plays=3)


def arms(shift=0, **options):
    return bj.MultiPlay(np.roll(MEANS, shift), plays=3, **options)


GAUSSIAN, BETA = arms(rewards=bj.rewards.Gaussian(0.5)), arms(rewards=bj.rewards.Beta(3.0))
PIECEWISE = bj.Piecewise([arms(shift) for shift in (0, 3, 6, 1)], at=[1001, 3001, 6001])
CASES = {
    "Bernoulli rewards": (arms(), [bj.IMPKLUCB()]),
    "Gaussian rewards": (GAUSSIAN, [bj.GaussianTS(0.5), bj.CUCB()]),
    "Beta rewards": (BETA, [bj.MPTS(), bj.CUCB()]),
    "four pieces": (
        PIECEWISE,
        [bj.MPTS(), bj.DiscountedTS(0.99), bj.DiscountedUCB(0.99), bj.SlidingWindowUCB(200)],
    ),
    "a drift": (bj.Changing(Drift()), [bj.MPTS()]),
    "100 rounds late": (arms(), [bj.Delayed(bj.MPTS(), 100), bj.Batched(bj.MPTS(), 100)]),
    "a list of nine": (bj.RandomInstances([arms(shift) for shift in range(9)]), [bj.MPTS()]),
    "a prior for each arm": (arms(), [bj.MPTS(prior=(np.arange(1, 10), 2))]),
    "unknown positions": (bj.PositionBased(MEANS, [0.6, 0.9, 0.3], known=False), [bj.MPTS()]),
}


def models(horizon=10_000, runs=2048):
    heading(f"Rewards, change and late feedback: a round of a run; K = 9, L = 3, {runs:,} runs")
    for name, (env, policies) in CASES.items():
        rounds, few = default_rounds(env, horizon), max(runs // 16, 1)
        for policy in policies:

            def loop(runs=few, env=env, policy=policy, rounds=rounds):
                return numba_models.simulate(env, policy, rounds, runs)

            time = ours(env, policy, horizon, runs) / horizon
            other = warm(loop, lambda: loop(1)) / few / horizon
            row(f"{policy.label}, {name}", time, other, 2)
