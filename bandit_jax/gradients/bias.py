"""Decides, from what the traced program reads, whether the score gives an unbiased gradient.

The score accounts for a parameter's effect on the *draws*: the random values whose probability a
`log_prob` gives. With the draws held fixed, whatever else the parameter changes must have a
derivative.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from bandit_jax._engine.slate_game import SlateGame
from bandit_jax._engine.structure import Structure
from bandit_jax._xla.dataflow import (
    Node,
    close_loop,
    follow,
    loop_variables,
    reached,
    real,
    smooth,
    sources,
)

Mask = tuple[bool, ...]


class Routes(NamedTuple):
    """Where derivatives go. Each mask marks the leaves that have one which matters.

    The masks are of the game's numbers, of a run, of the state that `select` returns, and of the
    feedback. If `select_moves`, `select` itself computes some of that state.
    """

    numbers: Mask
    run: Mask
    selected: Mask
    feedback: Mask
    select_moves: bool
    scores_policy: bool
    scores_env: bool


def _leaves(*trees: PyTree) -> set[Node]:
    return set(jax.tree.leaves(trees))


def _parents(nodes: set[Node]) -> list[Node]:
    return [parent for node in nodes for parent in node.parents]


def _is_random_bits(node: Node) -> bool:
    kinds = (jnp.unsignedinteger, jax.dtypes.prng_key)
    return any(jnp.issubdtype(node.form.dtype, kind) for kind in kinds)


class Flow:
    """A whole run as one graph. `numbers_of(values)` gives the numbers of the game."""

    def __init__(
        self, structure: Structure, numbers_of: Callable[..., list[Array]], values: Sequence[Array]
    ) -> None:
        self.values = list(map(Node, values))
        self.numbers = [Node(x.form, [x]) for x in follow(numbers_of, self.values)]
        self.policy_name = type(structure.build(self.numbers).policy).__name__
        self._trace(structure)
        self.inputs = _leaves(self.numbers, self.run)
        self.nodes = sources([self.run, self.log_prob, self.response, self.selected, self.numbers])
        self.policy_draws, self.held = self._policy_draws(), self._held()
        self.noisy = self._noisy(self.held)
        self.env_draws = self.held | (_leaves(self.response.feedback) & self.noisy)
        self.draws = self.policy_draws | self.env_draws | {self.slate}
        # Choices made once in setting the game up, such as its best slate, stay put nearby.
        self.fixed = self.draws | {node for node in sources(self.numbers) if node.is_step}
        self.objective = [self.response.gap, self.response.log_prob, self.log_prob]

    def _trace(self, structure: Structure) -> None:
        def call(method: Callable[..., PyTree], *args: PyTree) -> PyTree:
            return follow(lambda x, *a: method(structure.build(x), *a), self.numbers, *args)

        word, t = jax.ShapeDtypeStruct((), jnp.uint32), Node(jnp.int32(1))
        self.key = Node(word), Node(word)
        self.first = call(SlateGame.start, self.key)
        run = self.run = loop_variables(self.first)
        self.slate, self.selected = call(SlateGame.select, run, t)
        self.log_prob = call(SlateGame.log_prob, run, t, self.slate, self.selected)
        self.response, self.world = call(SlateGame.respond, run, t, self.slate)
        answer = self.slate, self.selected, self.response, self.world
        close_loop(run, call(SlateGame.learn, run, t, *answer)[0])

    def _policy_draws(self) -> set[Node]:
        """The random results of `select` that `log_prob` reads."""
        results = _leaves(self.slate, self.selected)
        read = sources(self.log_prob, self.inputs | results) & results
        random = reached(self.run.keys.policy, sources(list(results), self.inputs), self.inputs)
        return {copied for node in read for copied in node.originals()} & random

    def _noisy(self, given: set[Node]) -> set[Node]:
        """What the environment computes from random bits in a round, other than by `given`."""
        before = self.inputs | {self.slate}
        bits = filter(_is_random_bits, _leaves(self.run.keys.env, self.run.world))
        return reached(bits, sources([self.response, self.world], before), before | given) - before

    def _held(self) -> set[Node]:
        """The environment's draws, as its `log_prob` reads them: with no derivative."""
        rates = reached(filter(real, self.numbers), self.nodes, {self.slate}, real)
        moving = reached(filter(real, self.numbers), self.nodes, {self.slate}, smooth)
        read = sources(self.response.log_prob, self.inputs | {self.slate}) & self._noisy(set())
        return {node for node in read - moving if not rates.isdisjoint(node.parents)}

    def _changed_by(self, indices: Sequence[int]) -> tuple[set[Node], set[Node]]:
        """What depends on these values once the draws are fixed, and what has a derivative."""
        origins = [self.values[index] for index in indices]
        return (
            reached(origins, self.nodes, self.fixed),
            reached(origins, self.nodes, self.fixed, smooth),
        )

    def _policy_obstacle(self, changed: set[Node], moving: set[Node]) -> str | None:
        name, given = self.policy_name, self.inputs | self.policy_draws
        if changed & sources(self.slate, given):
            if self.log_prob is None:
                return f"it changes what {name} shows, and {name} has no log_prob"
            return f"it changes a choice of {name}'s that log_prob does not cover"
        read = changed & self.inputs & sources(_parents(self.policy_draws), self.inputs)
        if read - moving:
            return f"it changes {name}'s state in jumps"
        if read - sources(self.log_prob, given, smooth):
            return f"{name}'s select reads it, and its log_prob has no derivative in it"
        sampled = {draw for draw in self.policy_draws if moving.intersection(draw.parents)}
        if sampled & sources(list(_leaves(self.selected) & moving), given, smooth):
            return f"{name}'s select mixes it with a continuous draw: move that step to update"
        return None

    def _env_obstacle(self, changed: set[Node], moving: set[Node]) -> str | None:
        gap, log_prob = self.response.gap, self.response.log_prob
        drawn = self.env_draws & sources(self.objective)
        if changed.intersection(_parents(drawn)) and log_prob not in moving:
            return "it changes what the environment draws, and no log_prob has a derivative in it"
        matters = sources([*self.objective, self.slate], self.fixed)
        at_start = reached(self.key, sources(self.first)) & changed
        in_rounds = self.noisy & changed & _leaves(gap, self.world)
        if matters & (in_rounds | {node for node in at_start if node.is_step}):
            return "it changes a random state or gap, which no log_prob covers"
        before = self.inputs | self.held | {self.slate}
        sampled = sources(list(self.env_draws - self.held), before) & self.noisy
        read = sources(log_prob, before, smooth) & sampled
        if moving.intersection(_parents(read)):
            return "the environment's log_prob does not hold its draws fixed: use stop_gradient"
        return None

    def obstacle(self, index: int) -> str | None:
        """Why the score is biased in this value, or None if it is not."""
        changed, moving = self._changed_by([index])
        if reason := self._policy_obstacle(changed, moving) or self._env_obstacle(changed, moving):
            return reason
        if self.values[index] in sources(self.response.gap) and moving.isdisjoint(self.objective):
            return "it changes regret in jumps"
        return None

    def routes(self, indices: Sequence[int]) -> Routes:
        live = self._changed_by(indices)[1] & sources(self.objective, self.fixed, smooth)

        def mask(tree: PyTree) -> Mask:
            return tuple(node in live for node in jax.tree.leaves(tree))

        pairs = zip(*map(jax.tree.leaves, (self.run.learned, self.selected)), strict=True)
        return Routes(
            numbers=mask(self.numbers),
            run=mask(self.run),
            selected=mask(self.selected),
            feedback=mask(self.response.feedback),
            select_moves=any(new in live and new is not old for old, new in pairs),
            scores_policy=self.log_prob in live,
            scores_env=self.response.log_prob in live,
        )
