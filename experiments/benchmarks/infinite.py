"""Each infinite-arms rule beside its numba loop, on one core."""

import bandit_jax as bj
from bandit_jax.infinite.losses import Bernoulli, Exponential, Gamma, Poisson
from bandit_jax.infinite.priors import OneMinusCos, Sine, Uniform
from experiments.benchmarks.timing import heading, limit, numba, ours, row

PRIORS = (Uniform, Sine, OneMinusCos)


def compare(rule, prior, loss, runs, target=None, n=100_000):
    env = bj.InfiniteArms(prior(), loss())
    name = f"{rule.label}, {prior.__name__}, {loss.__name__}, {runs:,} runs"
    name += f", n = {n:,}" * (n != 100_000)
    row(name, ours(env, rule, n, runs), numba(env, rule, n, runs // 4), target)


def infinite():
    heading("Infinitely many arms: a whole run; n = 100,000 unless given")
    for loss in (Bernoulli, Poisson):
        for prior in PRIORS:
            compare(bj.CBT(), prior, loss, 20_000, 2)
        for prior, runs in zip(PRIORS, (20_000, 2048, 1024), strict=True):
            compare(bj.EmpiricalCBT(), prior, loss, runs, 2)
    for loss in (Exponential, Gamma):
        for prior in PRIORS:
            compare(bj.CBT(), prior, loss, 1024, 2)
        compare(bj.EmpiricalCBT(), Uniform, loss, 1024, 2)
    for rule in (bj.TwoTarget(), bj.MLearning()):
        for prior in PRIORS:
            compare(rule, prior, Bernoulli, 20_000, 2)
    compare(bj.SRun(), Uniform, Bernoulli, 20_000, 2)
    compare(bj.SubsampledGreedy(), Uniform, Bernoulli, 20_000, 1)
    for rule in (bj.RecallingSRun(), bj.FFailure(), bj.IdealisedCBT(), bj.IdealisedEmpiricalCBT()):
        compare(rule, Uniform, Bernoulli, 20_000)
    for rule in (bj.UCBF(), bj.UCBAIR()):
        compare(rule, Uniform, Bernoulli, 1024, 2, n=10_000)
    limit("cbt, n = 1e9, all of 1,000 runs", 1000 * ours(bj.InfiniteArms(), bj.CBT(), 10**9, 1000))
