"""One round of a policy against a click model, in the form that the engine runs."""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from bandit_jax._engine.game import Fault, Game, blaming, check_same_form, require_methods
from bandit_jax._support.checks import parameters_hold
from bandit_jax._xla.barriers import stored
from bandit_jax.multiplay.instances import Instance, Response
from bandit_jax.ops import Sum, spread
from bandit_jax.protocols.policy import Round, Setting, Slate
from bandit_jax.random.bits import Words, as_key, child, round_key

_POLICY, _CLICKS, _SETUP, _INSTANCE = range(4)  # the children of a run's key


class Run(NamedTuple):
    keys: tuple[Words, ...]
    drawn: Instance | None
    learned: Any
    regret: Sum
    pulls: Int[Array, " K"]
    effective_pulls: Sum
    broken: Bool[Array, " L"]


class SlateGame(Game):
    """`source` is an `Instance`, or has a `draw` that gives each run its own click model."""

    source: Any
    arms: int = eqx.field(static=True)
    plays: int = eqx.field(static=True)

    @classmethod
    def of(cls, env: Any, source: Any, policy: Any, horizon: int) -> "SlateGame":
        require_methods(policy, env, "a multi-play policy", ("init", "select", "update"))
        return cls(policy, horizon, source, env.arms, env.plays)

    @property
    def width(self) -> int:
        return self.arms

    def instance(self, run: Run) -> Instance:
        return self.source if run.drawn is None else run.drawn

    def setting(self, run: Run) -> Setting:
        instance, key = self.instance(run), as_key(run.keys[_SETUP])
        return Setting(
            self.arms, self.plays, self.horizon, instance.discounts, instance.standing, key
        )

    def start(self, key: Words) -> Run:
        drawn = None
        if not isinstance(self.source, Instance):
            drawn = self.in_float32(self.source.draw(as_key(child(key, _INSTANCE))).instance())
        run = Run(
            keys=tuple(child(key, part) for part in (_POLICY, _CLICKS, _SETUP)),
            drawn=drawn,
            learned=None,
            regret=Sum.zeros(),
            pulls=jnp.zeros(self.arms, jnp.int32),
            effective_pulls=Sum.zeros(self.arms),
            broken=jnp.zeros(self.plays, bool),
        )
        with blaming(self.policy):
            learned = self.policy.init(self.setting(run))
        if getattr(self.policy, "is_told_best_slate", False):
            learned = self.instance(run).best
        return run._replace(learned=learned)

    def select(self, run: Run, t: Round) -> tuple[Slate, Any]:
        key = round_key(run.keys[_POLICY], t)
        with blaming(self.policy):
            slate, learned = self.policy.select(run.learned, self.setting(run), t, key)
            slate = jnp.asarray(slate)
            if slate.shape != (self.plays,) or not jnp.issubdtype(slate.dtype, jnp.integer):
                raise ValueError(
                    f"select returned {slate.dtype} of shape {slate.shape}, "
                    f"but a slate is {self.plays} integers"
                )
        return stored(slate.astype(jnp.int32)), learned

    def play(self, run: Run, t: Round, slate: Slate, learned: Any) -> tuple[Run, Response]:
        response = self.instance(run).respond(slate, run.keys[_CLICKS], t)
        with blaming(self.policy):
            learned = self.policy.update(learned, self.setting(run), t, slate, response.feedback)
            learned = check_same_form(run.learned, learned)
        repeats = sum((slate == arm).astype(jnp.int32) for arm in slate)
        return run._replace(
            learned=learned,
            regret=run.regret.plus(response.gap),
            pulls=run.pulls + spread(slate, jnp.int32(1), self.arms),
            effective_pulls=run.effective_pulls.plus(
                spread(slate, response.effective_pulls, self.arms)
            ),
            broken=run.broken | (repeats > 1) | (slate < 0) | (slate >= self.arms),
        ), response

    def step(self, run: Run, t: Round) -> Run:
        return self.play(run, t, *self.select(run, t))[0]

    def regret(self, run: Run) -> Array:
        return run.regret.value

    def fault(self, run: Run) -> Array:
        in_range = self.instance(run).valid & parameters_hold(self.policy)
        fault = jnp.where(run.broken.any(), Fault.INVALID_SLATE, Fault.NONE)
        return jnp.where(in_range, fault, Fault.OUT_OF_RANGE)

    def totals(self, run: Run) -> dict[str, Array]:
        return {"pulls": run.pulls, "effective_pulls": run.effective_pulls.value}
