"""The score-function estimator, as a game whose every lane holds a bundle of runs.

One run's gradient is Σ_t (gap_t - baseline_t) ∇ ln P(everything drawn up to round t) + ∇ gap_t.
The baseline is the mean gap, in that round, of the other runs in its group. A group's runs meet
the same environment and clicks, unless the clicks' own score is needed.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PyTree

from bandit_jax._engine.drivers.lockstep import RoundGame
from bandit_jax._engine.game import Game, Record
from bandit_jax._engine.slate_game import Keys, Run, SlateGame
from bandit_jax._engine.structure import split
from bandit_jax._xla.barriers import stored
from bandit_jax._xla.plain import is_plain
from bandit_jax._xla.platforms import is_for_gpu
from bandit_jax._xla.targets import Target
from bandit_jax.gradients.bias import Mask, Routes
from bandit_jax.ops import Sum, total
from bandit_jax.protocols import Round, Slate
from bandit_jax.random.bits import Words, child

PerRun = Float[Array, " runs"]


class Choice(NamedTuple):
    """What `select` gave. `stored` has the leaves of its state, or None where it changed none."""

    slate: Slate
    stored: list[Array | None]


class Moved(NamedTuple):
    """The results of a round that have derivatives. `live` are those among the run's leaves."""

    live: list[Array]
    score: Array
    gap: Array


def picked(tree: PyTree, mask: Mask) -> list[Array]:
    return [leaf for leaf, wanted in zip(jax.tree.leaves(tree), mask, strict=True) if wanted]


def replaced(tree: PyTree, mask: Mask, values: Sequence[Array]) -> PyTree:
    """`tree`, with `values` in the places that `mask` marks."""
    supply, (leaves, form) = iter(values), jax.tree.flatten(tree)
    return jax.tree.unflatten(
        form, [next(supply) if m else x for x, m in zip(leaves, mask, strict=True)]
    )


def _held(tree: PyTree) -> PyTree:
    return jax.tree.map(lambda x: lax.stop_gradient(x) if eqx.is_inexact_array(x) else x, tree)


def _each_run(function: Callable[..., PyTree], *args: PyTree) -> PyTree:
    """Within a lane, in the way that the lanes themselves are being mapped."""
    target = Target.PLAIN if is_plain() else Target.GPU if is_for_gpu() else Target.CPU
    return target.map_runs(function, *args)


class ScoreGame(Game):
    """`policy` is the whole game that each of a lane's `size` runs plays, in groups of `group`.

    A lane records its mean regret, and as `slopes` its mean gradient. If it `audits`, a second row
    has its mean score, which is 0 on average wherever `log_prob` is a density.
    """

    policy: SlateGame
    routes: Routes = eqx.field(static=True)
    size: int = eqx.field(static=True)
    group: int = eqx.field(static=True)
    audits: bool = eqx.field(static=True)

    @property
    def width(self) -> int:
        return self.policy.width * self.size

    @property
    def moving(self) -> list[Array]:
        """The numbers of the game that depend on the parameters."""
        return picked(split(self.policy)[1], self.routes.numbers)

    def _game(self, moving: list[Array]) -> SlateGame:
        structure, numbers = split(self.policy)
        return structure.build(replaced(numbers, self.routes.numbers, moving))

    def begin(self, moving: list[Array], key: Words) -> tuple[list[Array], Run]:
        """The runs before round 1, after those of their leaves that have a derivative."""

        def one_run(number: Int[Array, ""]) -> Run:
            own = Keys.of(child(key, len(Keys._fields) + number))
            if not self.routes.scores_env:
                first = Keys.of(child(key, len(Keys._fields) + number - number % self.group))
                own = own._replace(env=first.env, env_setup=first.env_setup)
            return self._game(moving).start_from(own)

        runs = _each_run(one_run, jnp.arange(self.size, dtype=jnp.int32))
        return picked(runs, self.routes.run), runs

    def choose(self, runs: Run, t: Round) -> Choice:
        def one_run(run: Run) -> Choice:
            slate, selected = self.policy.select(run, t)
            pairs = zip(*map(jax.tree.leaves, (selected, run.learned)), strict=True)
            return Choice(slate, [None if new is old else new for new, old in pairs])

        return _each_run(one_run, runs)

    def _scored_round(
        self, game: SlateGame, run: Run, choice: Choice, t: Round
    ) -> tuple[Moved, Run]:
        routes, slate, score = self.routes, choice.slate, jnp.float32(0)
        leaves, form = jax.tree.flatten(_held(run.learned))
        pairs = zip(choice.stored, leaves, strict=True)
        selected = jax.tree.unflatten(form, [old if new is None else new for new, old in pairs])
        with_slopes = game.select(run, t)[1] if routes.select_moves else run.learned
        selected = replaced(selected, routes.selected, picked(with_slopes, routes.selected))
        if routes.scores_policy:
            score += game.log_prob(run, t, slate, selected)
        response, world = game.respond(run, t, slate)
        if routes.scores_env:
            score += jnp.float32(response.log_prob)
        feedback = response.feedback
        feedback = replaced(_held(feedback), routes.feedback, picked(feedback, routes.feedback))
        run, _ = game.learn(run, t, slate, selected, response._replace(feedback=feedback), world)
        return Moved(picked(run, routes.run), score, jnp.float32(response.gap)), run

    def push(
        self, in_moving: list[Array], in_live: list[Array], runs: Run, choice: Choice, t: Round
    ) -> tuple[Moved, tuple[PerRun, Run]]:
        """Round `t`'s derivatives, which are linear in those given, and its gaps and runs.

        They are taken for one run, so that the runs stay on the last axis in them too.
        """

        def one_run(in_live: list[Array], run: Run, choice: Choice) -> PyTree:
            def play(moving: list[Array], live: list[Array]) -> tuple[Moved, Run]:
                own = replaced(run, self.routes.run, live)
                return self._scored_round(self._game(moving), own, choice, t)

            at = self.moving, picked(run, self.routes.run)
            moved, slopes, played = jax.jvp(play, at, (in_moving, in_live), has_aux=True)
            return slopes, (moved.gap, played)

        return _each_run(one_run, in_live, runs, choice)

    def answer(self, runs: Run, choice: Choice, t: Round) -> Run:
        return _each_run(
            lambda run, own: self._scored_round(self.policy, run, own, t)[1], runs, choice
        )

    def advantage(self, gap: PerRun) -> PerRun:
        """Each run's gap, less the mean of the others in its group."""
        gaps = stored(gap).reshape(-1, self.group)
        excess = self.group * gaps - total(gaps.T)[:, None]
        return excess.ravel() / (self.group - 1)

    def result(self, runs: Run, slopes: Float[Array, "rows entries"]) -> Record:
        return Record(runs.regret.value.mean(), {"slopes": slopes / self.size})

    def fault(self, run: Any) -> Int[Array, ""]:
        return _each_run(self.policy.fault, run).max()

    def totals(self, run: PyTree) -> dict[str, Array]:
        return {}


class Carried(NamedTuple):
    """`live` has the derivatives of the runs' live leaves. All but `runs` have a row an entry."""

    runs: Run
    live: list[Array]
    score: Float[Array, "entries runs"]
    gradient: Sum


class Forwards(ScoreGame, RoundGame):
    """Carries derivatives along with the runs: no history is kept, and time grows with the entries.

    `tangents` has the derivative of each of the `moving` numbers, with a row for each entry.
    """

    tangents: list[Array]
    entries: int = eqx.field(static=True)

    def start(self, key: Words) -> Carried:
        def along(tangents: list[Array]) -> PyTree:
            return jax.jvp(lambda x: self.begin(x, key), (self.moving,), (tangents,), has_aux=True)

        _, live, runs = jax.vmap(along, 0, (None, 0, None), axis_size=self.entries)(self.tangents)
        none = Sum.zeros(self.entries, self.size)
        return Carried(runs, live, none.value, none)

    def play(self, run: Carried, t: Round) -> tuple[Carried, None]:
        push = partial(self.push, runs=run.runs, choice=self.choose(run.runs, t), t=t)
        each = jax.vmap(push, 0, (0, None), axis_size=self.entries)
        (live, score, in_gap), (gap, runs) = each(self.tangents, run.live)
        score += run.score
        return Carried(
            runs, live, score, run.gradient.plus(self.advantage(gap) * score + in_gap)
        ), None

    def record(self, run: Carried, moment: None, t: Round) -> Record:
        return self.result(run.runs, jnp.stack([run.gradient.value, run.score]).sum(axis=-1))

    def fault(self, run: Carried) -> Int[Array, ""]:
        return super().fault(run.runs)
