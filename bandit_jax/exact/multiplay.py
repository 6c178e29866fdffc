"""Exact multi-play regret, by carrying the probability of every count state forwards."""

import itertools
import math
from typing import Any

import numpy as np

from bandit_jax.exact.slate_laws import LAWS, rankings
from bandit_jax.multiplay.environments import MultiPlay, PositionBased
from bandit_jax.multiplay.policies.thompson import BCMPTS
from bandit_jax.protocols.discounts import ByTable
from bandit_jax.protocols.policy import Setting

_NEGLIGIBLE = 1e-15  # dropping such states changes regret by less than 1e-6 at the largest size
_MOST_BRANCHES = 4e8


def _kinds_of_show(env: Any, policy: Any) -> int:
    """BC-MP-TS counts a show by its position; the others count all alike."""
    return env.plays if isinstance(policy, BCMPTS) else 1


def check_feasible(env: Any, policy: Any, horizon: int) -> None:
    if type(policy) not in LAWS:
        known = ", ".join(kind.__name__ for kind in LAWS)
        raise ValueError(f"exact_regret takes {known}, not {type(policy).__name__}: use simulate")
    if not isinstance(env, MultiPlay | PositionBased) or getattr(env, "scanning", False):
        raise ValueError(
            "exact_regret needs one click model with independent positions: use simulate"
        )
    if not (getattr(env, "has_clicks", True) and getattr(env, "known", True)):
        raise ValueError("exact_regret needs Bernoulli rewards and known positions: use simulate")
    if any(map(np.ndim, getattr(policy, "prior", ()))):
        raise ValueError("exact_regret needs one prior for all arms: use simulate")
    if isinstance(policy, BCMPTS) and (
        policy.optimiser or isinstance(env.instance().discounts, ByTable)
    ):
        raise ValueError("exact_regret takes BCMPTS with discounts by position only: use simulate")

    arms, plays, kinds = env.arms, env.plays, _kinds_of_show(env, policy)
    digits = arms * (1 + kinds)
    fits = digits * math.log2(horizon + 1) < 63
    if fits:
        branches = math.perm(arms, plays) * 2**plays
        free = digits - kinds  # the shows of each kind have a known sum
        states = math.comb((horizon - 1) * plays + free + 1, free + 1) / plays**kinds
        states = min(states, float(branches) ** min(horizon - 1, 30) * 2)
        fits = states * branches * (1 if plays == 1 else 4) <= _MOST_BRANCHES
    if not fits:
        raise ValueError(
            f"exact regret is out of reach for {arms} arms, {plays} plays and {horizon:,} rounds "
            "(2 arms reach about 200 rounds, and 3 arms with 2 plays about 10): use simulate"
        )


def regret(env: Any, policy: Any, horizon: int, best: np.ndarray) -> float:
    """Against the slate `best`. A state is one integer, whose digits count clicks and shows."""
    instance, arms, plays, kinds = env.instance(), env.arms, env.plays, _kinds_of_show(env, policy)
    setting = Setting(arms, plays, horizon, None, None, None)  # type: ignore[arg-type]
    slates = rankings(arms, plays)
    if instance.standing is not None:
        slates = slates[:, instance.standing]
    rates = np.array([instance.discounts.reach(s) * instance.means[s] for s in (best, *slates)])
    gaps, rates = rates[0].sum() - rates[1:].sum(axis=1), rates[1:]
    worth = instance.discounts.reach(best) if isinstance(policy, BCMPTS) else np.ones(1)

    place = (horizon + 1) ** np.arange(arms * (1 + kinds), dtype=np.int64).reshape(arms, -1)
    outcomes = np.array(list(itertools.product((0, 1), repeat=plays)))
    shown = place[slates, 1 + np.arange(plays) % kinds].sum(axis=1)
    moves = shown[:, None] + place[slates, 0] @ outcomes.T
    odds = np.where(outcomes, rates[:, None], 1 - rates[:, None]).prod(axis=2)

    states, mass, total = np.zeros(1, np.int64), np.ones(1), 0.0
    for t in range(1, horizon + 1):
        counts = states[:, None, None] // place % (horizon + 1)
        law = LAWS[type(policy)](policy, setting, t, counts[..., 0], counts[..., 1:] @ worth)
        flow = mass * law.T
        total += flow.sum(axis=1) @ gaps
        if t < horizon:
            children = (moves[..., None] + states).ravel()
            order = np.argsort(children, kind="stable")  # merges runs that are already sorted
            children = children[order]
            starts = np.flatnonzero(np.diff(children, prepend=-1))
            mass = np.add.reduceat((odds[..., None] * flow[:, None]).ravel()[order], starts)
            alive = np.abs(mass) > _NEGLIGIBLE
            states, mass = children[starts[alive]], mass[alive]
    return total
