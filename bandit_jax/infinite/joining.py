"""From a rule and a supply of arms to a game."""

from collections.abc import Callable
from typing import Any

from bandit_jax._engine.drivers.queue import LeapingGame
from bandit_jax._engine.measuring import Measures
from bandit_jax._engine.vetting import blaming
from bandit_jax._support.checks import is_traced
from bandit_jax.infinite import declarations
from bandit_jax.infinite.arm_sources import Drawn
from bandit_jax.infinite.game import MAX_CAPACITY, InfiniteGame
from bandit_jax.infinite.round_by_round import RoundByRound
from bandit_jax.infinite.stretches import Dealer
from bandit_jax.protocols.rule import Knowledge, Rule

_SHORT_WINDOW, _STRETCHES_A_WINDOW, _PULLS_A_WINDOW = 4, 16, 64


def _capacity(rule: Rule, known: Knowledge, likely_arms: Callable[[int], float]) -> int:
    wanted = rule.most_arms(known)
    if wanted is None or is_traced(wanted):
        wanted = likely_arms(known.horizon)
    return int(min(max(wanted, 1), known.horizon, MAX_CAPACITY))


def join(
    rule: Rule,
    known: Knowledge,
    supply: Any,
    measures: Measures,
    likely_arms: Callable[[int], float],
    skip: bool,
) -> LeapingGame:
    """`likely_arms(horizon)` is the room to make for arms, unless the rule knows better."""
    declarations.check_rule(rule)
    if measures and rule.idealised:
        raise ValueError(
            f"{type(rule).__name__} searches off the clock, so it has a final regret but no rounds "
            "to measure or trace"
        )
    with blaming(rule):
        rule = rule.prepared(known)
    recalls, waits = declarations.kind_of_memory(rule), declarations.waits_for_losses(rule)
    ages = recalls == "ageing"
    skips = skip and waits and not ages and declarations.can_skip_zeros(known.losses)
    always_waits = waits and type(rule).waits_for_loss is Rule.waits_for_loss
    patience = 1 if is_traced(rule.patience()) else rule.patience()
    size = _PULLS_A_WINDOW
    if skips:
        size = _SHORT_WINDOW if 1 < patience <= _SHORT_WINDOW else _STRETCHES_A_WINDOW
    game = InfiniteGame(
        rule,
        known.horizon,
        Dealer(supply, skips, always_waits),
        recalls,
        waits,
        searches=isinstance(supply, Drawn) and not ages and patience <= 1,
        size=1 if ages else size,
        capacity=_capacity(rule, known, likely_arms) if ages or recalls == "frozen" else 0,
        measures=measures,
    )
    return RoundByRound.of(game) if measures.accumulators else game
