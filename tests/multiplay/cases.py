"""Each policy with one click model. Tests keep to these shapes, so that each compiles once."""

import jax
import numpy as np

import bandit_jax as bj
from tests.multiplay import plain_history

RUNS = 4096
MEANS = [0.3, 0.8, 0.1, 0.6, 0.45]
EXAMINATION, STOPS = [0.6, 0.95, 0.3], [0.5, 0.9, 0.3]
MODELS = {
    "plain": lambda means: bj.MultiPlay(means, plays=2),
    "position": lambda means: bj.PositionBased(means, EXAMINATION),
    "cascade": lambda means: bj.CascadeClick(means, 3, STOPS),
}
BY_MODEL = {
    "plain": [bj.MPTS, bj.IMPTS, bj.KLUCB, bj.CUCB, bj.Exp3M],
    "position": [
        *(bj.Uniform, bj.Greedy, bj.EpsilonGreedy, bj.Softmax, bj.SoftElim),
        *(bj.BCMPTS, bj.PBMUCB, bj.PBMTS, bj.PBMPIE, bj.TopRank),
    ],
    "cascade": [bj.CascadeTS, bj.CascadeUCB1, bj.CascadeKLUCB, bj.DCMKLUCB],
}
CASES = {kind.label: (kind(), model) for model, kinds in BY_MODEL.items() for kind in kinds}


def run(env, policy, horizon, runs=RUNS, **options):
    return bj.simulate(env, policy, horizon=horizon, runs=runs, **options).data.isel(policy=0)


def assert_agrees(data, mean, stderr, errors=4.0):
    combined = np.hypot(data.regret_stderr.values, stderr)
    distance = np.abs(data.regret_mean.values - mean)
    assert (distance <= errors * combined).all(), (data.regret_mean.values, mean, combined)


def assert_agrees_with_runs(data, curves):
    assert_agrees(data, curves.mean(1), curves.std(1, ddof=1) / curves.shape[1] ** 0.5, 4.5)


def assert_agrees_with_history(env, policy, rule, means_at, reach_at, **options):
    """`rule` and the rest are as `plain_history.regret` takes them."""
    rounds = np.array([4, 20, 60, 80, 120])
    curves = plain_history.regret(rule, means_at, reach_at, rounds[-1], 1500, **options)
    data = run(env, policy, rounds[-1], record_at=rounds)
    assert_agrees(data, curves.mean(1)[rounds - 1], curves.std(1)[rounds - 1] / 1500**0.5, 4.3)


def steps(env, policy, horizon, runs):
    """Every step of a few runs, indexed by run and then round."""
    play = jax.jit(jax.vmap(lambda key: bj.trace(env, policy, key, horizon=horizon)))
    return jax.device_get(play(bj.run_keys(0, runs)))
