"""The problems and policies whose GPU programs are counted, found from the public names."""

import inspect
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import bandit_jax as bj
from bandit_jax._engine.joining import make_game
from bandit_jax._engine.measuring import Measures
from experiments.instances import DISCOUNTED, cascade, spaced
from experiments.own_policy import MyThompson

# For the arguments that have no default.
ARGUMENTS = {
    "concentration": 4,
    "decay": 0.99,
    "every": 5,
    "policy": bj.MPTS(),
    "rounds": 5,
    "sigma": 1,
    "trials": 50,
    "window": 100,
}
SKIPPING = "bc-mp-ts, skipping quiet rounds"
HEADLINE = {"my-thompson": MyThompson()} | {
    policy.label: policy for policy in (bj.MPTS(), bj.BCMPTS(), bj.KLUCB(), bj.CUCB())
}
MEASURES = Measures(
    (("right", bj.measures.best_set), ("reward", bj.measures.reward), ("t", lambda step: step.t))
)


class Case(NamedTuple):
    env: Any
    policy: Any
    horizon: int = 100_003  # a prime, so that no stride divides it
    measures: Measures | None = None


def _examples(module, base):
    for name in filter(lambda name: name[0].isupper(), module.__all__):
        kind = getattr(module, name)
        if inspect.isclass(kind) and issubclass(kind, base) and not inspect.isabstract(kind):
            parameters = inspect.signature(kind).parameters.values()
            needed = [each.name for each in parameters if each.default is each.empty]
            if kind is not base:
                yield name, kind(*map(ARGUMENTS.__getitem__, needed))


def _first_that_suits(policy, envs):
    word = jax.ShapeDtypeStruct((), np.uint32)
    for env in envs[:-1]:
        try:
            jax.eval_shape(make_game(env, policy, 1000).rehearse, (word, word))
        except (TypeError, ValueError):
            continue
        return Case(env, policy)
    return Case(envs[-1], policy)


def every_case():
    """Each name's function gives a `Case`. The first policies have K = 9 and L = 3."""
    means, cases = np.linspace(0.24, 0.01, 9), {}
    gaussian = bj.MultiPlay(means, 3, rewards=bj.rewards.Gaussian(1))
    for name, policy in _examples(bj, bj.Policy):
        cases[name] = partial(_first_that_suits, policy, [DISCOUNTED, gaussian])
    for name, rule in _examples(bj, bj.Rule):
        cases[name] = partial(Case, bj.InfiniteArms(), rule)
    for name, losses in _examples(bj.losses, bj.losses.Losses):
        cases[f"CBT, {name}"] = partial(Case, bj.InfiniteArms(losses=losses), bj.CBT())
    for name, env in {
        "cascade": cascade(4),
        "discounts by arm": bj.MultiPlay(means, 3, arm_discount=1 - means),
        "table": bj.MultiPlay(means, 3, [0.5, 0.9], 1 - means),
        "table, L=6": bj.MultiPlay(means, 6, [0.5, 0.9, 0.8, 0.7, 0.6], 1 - means),
    }.items():
        cases[f"Thompson, {name}"] = partial(
            Case, env, bj.CascadeTS() if name == "cascade" else bj.BCMPTS()
        )
    pieces = [DISCOUNTED, bj.MultiPlay(means[::-1], 3, 0.5)]
    for name, env in {
        "Gaussian rewards": gaussian,
        "Beta rewards": bj.MultiPlay(means, 3, rewards=bj.rewards.Beta()),
        "two pieces": bj.Piecewise(pieces, at=[1001]),
        "a drift": bj.Changing(lambda t: bj.MultiPlay(means * (2 + jnp.sin(t * means)), 3)),
        "a list of instances": bj.RandomInstances(pieces),
    }.items():
        cases[f"cucb, {name}"] = partial(Case, env, bj.CUCB())
    for name, policy in HEADLINE.items():
        cases[f"{name}, K=16, L=4"] = partial(Case, spaced(16, 4), policy)
    for arms, plays in ((2, 1), (100, 10), (100, 50), (1000, 50)):
        cases[f"mp-ts, K={arms}, L={plays}"] = partial(Case, spaced(arms, plays), bj.MPTS())
    cases["mp-ts, three measures"] = partial(Case, DISCOUNTED, bj.MPTS(), measures=MEASURES)
    cases[SKIPPING] = partial(Case, DISCOUNTED, bj.BCMPTS(), 10**7)
    return cases
