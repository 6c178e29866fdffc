"""One round of any `Policy` against any `Environment`."""

from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree

from bandit_jax._engine.drivers.lockstep import RoundGame
from bandit_jax._engine.faults import Fault
from bandit_jax._engine.game import Record
from bandit_jax._engine.measuring import Measures, Tallies
from bandit_jax._engine.vetting import blaming, check_fields, check_same_form, require_methods
from bandit_jax._support.checks import MAX_ARMS, MAX_PLAYS, parameters_hold, whole_number
from bandit_jax._xla.barriers import stored, stored_pair
from bandit_jax.ops import Sum, spread
from bandit_jax.protocols import Environment, Response, Round, Setting, Slate, Step
from bandit_jax.protocols.feedback import Form
from bandit_jax.random.bits import Words, as_key, child, round_key


class Keys(NamedTuple):
    """The children of a run's key: two for its rounds, and two for before round 1."""

    policy: Words
    env: Words
    policy_setup: Words
    env_setup: Words

    @classmethod
    def of(cls, key: Words) -> "Keys":
        children = stored_pair(*child(key, jnp.arange(len(cls._fields), dtype=jnp.int32)))
        return cls(*zip(*children, strict=True))


class Run(NamedTuple):
    """`world` is the environment's state, and `learned` is the policy's."""

    keys: Keys
    world: PyTree
    learned: PyTree
    regret: Sum
    pulls: Int[Array, " K"]
    effective_pulls: Sum
    tallies: Tallies
    feedback_form: Form | None = None


class Moment(NamedTuple):
    """What a round leaves outside the run. `world` is the state that the round began with."""

    world: PyTree
    slate: Slate
    response: Response


class SlateGame(RoundGame):
    env: Environment
    arms: int = eqx.field(static=True)
    plays: int = eqx.field(static=True)

    @classmethod
    def of(cls, env: Environment, policy: Any, horizon: int, measures: Measures) -> Self:
        require_methods(policy, env, "a multi-play policy", ("init", "select", "update"))
        name = type(env).__name__
        if missing := [size for size in ("arms", "plays") if not hasattr(env, size)]:
            raise TypeError(f"{name} must give {' and '.join(missing)}, as Python integers")
        arms = whole_number(f"{name}'s arms", env.arms, 1, MAX_ARMS)
        plays = whole_number(f"{name}'s plays", env.plays, 1, min(arms, MAX_PLAYS))
        prepared = env.prepared()
        check_fields(prepared)
        return cls(policy, horizon, prepared, arms, plays, measures=measures)

    @property
    def width(self) -> int:
        return self.arms

    def setting(self, run: Run, t: Round) -> Setting:
        best = None
        if getattr(self.policy, "clairvoyant", False):
            if (truth := self.env.truth(run.world, t)) is None:
                raise ValueError("it needs the best slate, and the environment has no truth method")
            best = truth.best
        told, key = self.env.positions(run.world, t), as_key(run.keys.policy_setup)
        return Setting(self.arms, self.plays, self.horizon, *told, key, best, run.feedback_form)

    def start(self, key: Words) -> Run:
        return self.start_from(Keys.of(key))

    def start_from(self, keys: Keys) -> Run:
        with blaming(self.env):
            world = self.env.init(as_key(keys.env_setup))
        pulls, first = jnp.zeros(self.arms, jnp.int32), jnp.int32(1)
        run = Run(keys, world, None, Sum.zeros(), pulls, Sum.zeros(self.arms), {})
        slate = jnp.arange(self.plays, dtype=jnp.int32)
        feedback = jax.eval_shape(lambda: self.respond(run, first, slate)[0].feedback)
        run = run._replace(feedback_form=Form.of(feedback))
        with blaming(self.policy):
            run = run._replace(learned=self.policy.init(self.setting(run, first)))

        def example() -> Step:
            return self.view(*self.answer(run, first, *self.select(run, first)), first)

        return run._replace(tallies=self.measures.start(example))

    def select(self, run: Run, t: Round) -> tuple[Slate, PyTree]:
        key = round_key(run.keys.policy, t)
        with blaming(self.policy):
            slate, learned = self.policy.select(run.learned, self.setting(run, t), t, key)
            slate = jnp.asarray(slate)
            if slate.shape != (self.plays,) or not jnp.issubdtype(slate.dtype, jnp.integer):
                raise ValueError(
                    f"select returned {slate.dtype} of shape {slate.shape}, "
                    f"but a slate is {self.plays} integers"
                )
        return stored(slate.astype(jnp.int32)), learned

    def log_prob(self, run: Run, t: Round, slate: Slate, learned: PyTree) -> Array | None:
        """Of the draw with which `select` gave `slate` and `learned`, if the policy knows it."""
        if not hasattr(self.policy, "log_prob"):
            return None
        with blaming(self.policy):
            log_prob = self.policy.log_prob(learned, self.setting(run, t), slate)
            if shape := jnp.shape(log_prob):
                raise ValueError(f"log_prob returned shape {shape}, not one number")
        return jnp.asarray(log_prob, jnp.float32)

    def respond(self, run: Run, t: Round, slate: Slate) -> tuple[Response, PyTree]:
        with blaming(self.env):
            answer = self.env.step(run.world, t, slate, round_key(run.keys.env, t))
            if not (type(answer) is tuple and len(answer) == 2 and type(answer[0]) is Response):
                raise ValueError("step must return a pair: a Response, and the state")
            response, world = answer
            if shape := jnp.shape(response.gap):
                raise ValueError(f"step gave a gap of shape {shape}, but it must be one number")
            return response, check_same_form(run.world, world)

    def answer(self, run: Run, t: Round, slate: Slate, learned: PyTree) -> tuple[Run, Moment]:
        """The rest of round `t`, once `select` has given `slate` and `learned`."""
        return self.learn(run, t, slate, learned, *self.respond(run, t, slate))

    def learn(
        self, run: Run, t: Round, slate: Slate, learned: PyTree, response: Response, world: PyTree
    ) -> tuple[Run, Moment]:
        with blaming(self.policy):
            learned = self.policy.update(learned, self.setting(run, t), t, slate, response.feedback)
            learned = check_same_form(run.learned, learned)
        reach = jnp.asarray(response.reach, jnp.float32)
        return run._replace(
            world=world,
            learned=learned,
            regret=run.regret.plus(response.gap),
            pulls=run.pulls + spread(slate, jnp.int32(1), self.arms),
            effective_pulls=run.effective_pulls.plus(spread(slate, reach, self.arms)),
        ), Moment(run.world, slate, response)

    def play(self, run: Run, t: Round) -> tuple[Run, Moment | None]:
        run, moment = self.answer(run, t, *self.select(run, t))
        return self.tallied(run, moment, t), moment if self.measures else None

    def tallied(self, run: Run, moment: Moment, t: Round) -> Run:
        if not self.measures.accumulators:
            return run
        return run._replace(tallies=self.measures.add(run.tallies, self.view(run, moment, t)))

    def view(self, run: Run, moment: Moment, t: Round) -> Step:
        world, slate, response = moment
        means, best = self.env.truth(world, t) or (None, None)
        return Step(
            t=t,
            slate=slate,
            feedback=response.feedback,
            state=run.learned,
            gap=jnp.asarray(response.gap, jnp.float32),
            regret=run.regret.value,
            pulls=run.pulls,
            means=means,
            best=best,
            is_best_set=self.env.is_best_set(world, t, slate),
            reward=None if response.reward is None else jnp.asarray(response.reward, jnp.float32),
        )

    def record(self, run: Run, moment: Moment | None, t: Round) -> Record:
        measured = self.measures.read(run.tallies, self.view(run, moment, t)) if moment else {}
        return Record(run.regret.value, measured)

    def fault(self, run: Run) -> Int[Array, ""]:
        # A repeated arm, or one out of range, is never counted, so no round need be checked.
        # The integers may wrap around, and the floats may round, but not both to the same sum.
        missing = self.plays * self.horizon - run.pulls.sum(dtype=jnp.int32)
        roughly = self.plays * jnp.float32(self.horizon) - run.pulls.sum(dtype=jnp.float32)
        in_range = parameters_hold(self.policy) & parameters_hold(self.env)
        fault = jnp.where(jnp.isfinite(run.regret.value), Fault.NONE, Fault.INVALID_GAP)
        fault = jnp.where((missing != 0) | (roughly > 2.0**31), Fault.INVALID_SLATE, fault)
        return jnp.where(in_range & self.env.in_range(run.world), fault, Fault.OUT_OF_RANGE)

    def totals(self, run: Run) -> dict[str, Array]:
        return {"pulls": run.pulls, "effective_pulls": run.effective_pulls.value}
