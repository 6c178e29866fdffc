"""What the engine runs: a policy and an environment joined into a game, written for one run."""

import abc
import contextlib
import reprlib
from collections.abc import Hashable, Iterator
from typing import Any, ClassVar, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bandit_jax._support.checks import Range, check_parameters, is_traced
from bandit_jax.random.bits import Words

T = TypeVar("T")
_INT32 = Range(-(2**31), 2**31 - 1)


class Fault:
    """Why a run's result cannot be trusted."""

    NONE, OUT_OF_RANGE, INVALID_SLATE, INVALID_LOSS, OVERFLOW = range(5)


EXPLANATIONS = {
    Fault.OUT_OF_RANGE: "met a parameter, mean or discount outside its range",
    Fault.INVALID_SLATE: (
        "returned an invalid slate: an arm repeated or out of range, or a NaN score"
    ),
    Fault.INVALID_LOSS: (
        "met a negative or NaN loss, mean or score, or a mean that its losses cannot have: shift "
        "the losses so that they are 0 or more, and use Poisson or Gamma for means above 1"
    ),
    Fault.OVERFLOW: "needed to remember more arms than fit in memory",
}


class Game(eqx.Module):
    """Unless it is a `LeapingGame`, a step plays one round."""

    policy: Any
    horizon: Any

    @property
    @abc.abstractmethod
    def width(self) -> int:
        """About how many numbers one run works on in a step."""

    @abc.abstractmethod
    def start(self, key: Words) -> Any:
        """The run before round 1."""

    @abc.abstractmethod
    def step(self, run: Any, t: Int[Array, ""]) -> Any:
        """The run after round `t`."""

    @abc.abstractmethod
    def regret(self, run: Any) -> Float[Array, ""]: ...

    @abc.abstractmethod
    def fault(self, run: Any) -> Int[Array, ""]: ...

    @abc.abstractmethod
    def totals(self, run: Any) -> dict[str, Array]:
        """Counts whose means over runs belong in the result."""

    @property
    def leaps(self) -> bool:
        return isinstance(self, LeapingGame)

    @property
    def has_curve(self) -> bool:
        """Whether regret before the horizon means anything."""
        return True

    def enlarged(self) -> "Game | None":
        """The same game with more room after an overflow, if it can have more."""
        return None

    @staticmethod
    def in_float32(tree: T) -> T:
        """Numbers as float32 and int32 arrays, so that their Python types never cause a compile."""

        def narrow(leaf: Any) -> Any:
            if not eqx.is_array_like(leaf):
                return leaf
            array = leaf if is_traced(leaf) else np.asarray(leaf)
            return array.astype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, array.dtype))

        return jax.tree.map(narrow, tree)


class LeapingGame(Game):
    """A game whose runs move at their own pace: a step plays any number of rounds, or none.

    `step(run, t)` leaves a run that has reached round `t` as it is.
    """

    STEPS_BETWEEN_PAUSES: ClassVar[int] = 32

    @abc.abstractmethod
    def rounds_played(self, run: Any) -> Int[Array, ""]: ...

    @abc.abstractmethod
    def regret_at(self, run: Any, t: Int[Array, ""]) -> Float[Array, ""]:
        """The regret after round `t`, which the latest step to make progress reached or passed."""

    @abc.abstractmethod
    def waiting(self, run: Any) -> Bool[Array, ""] | None:
        """Whether the run stands still until the next pause; None if no run ever does."""

    @abc.abstractmethod
    def pause(self, run: Any, key: Words, restart: Bool[Array, ""]) -> Any:
        """Work too slow for every step. If `restart`, this gives a new run from `key`."""

    def regret(self, run: Any) -> Float[Array, ""]:
        return self.regret_at(run, self.rounds_played(run))


def require_methods(policy: Any, env: Any, kind: str, methods: tuple[str, ...]) -> None:
    if isinstance(policy, type):
        raise TypeError(f"{policy.__name__} is a class: pass {policy.__name__}()")
    name = type(policy).__name__
    if missing := [method for method in methods if not hasattr(policy, method)]:
        raise TypeError(
            f"{name} cannot play {type(env).__name__}, which needs {kind}: "
            f"it has no {' or '.join(missing)} method"
        )
    if jax.tree_util.all_leaves([policy]):
        raise TypeError(f"{name} is not a pytree: make it a subclass of equinox.Module")
    check_parameters(policy)
    for path, leaf in jax.tree.leaves_with_path(policy):
        _check_field(f"{name}{jax.tree_util.keystr(path)}", leaf)


def _check_field(name: str, leaf: Any) -> None:
    """A program takes numbers as 32-bit inputs, and is looked up by everything else."""
    if not eqx.is_array_like(leaf):
        if not isinstance(leaf, Hashable):
            raise TypeError(f"{name} is {reprlib.repr(leaf)}, but must be an array or be hashable")
    elif eqx.is_array(leaf) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        raise TypeError(f"{name} is a key, which all runs would share: use the one each run gets")
    elif not is_traced(leaf) and np.asarray(leaf).dtype.kind in "iO":
        _INT32.check(name, leaf)


@contextlib.contextmanager
def blaming(policy: Any) -> Iterator[None]:
    """Name the policy in any error that its code raises while it is traced."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{type(policy).__name__} cannot run: {error}") from error
    except Exception as error:
        error.add_note(f"Raised while running the policy {type(policy).__name__}.")
        raise


def check_same_form(before: T, after: T) -> T:
    """`after` in the types of `before`, as a loop needs, unless a cast would lose fractions."""
    forms: list[Any] = [jax.tree.structure(before), jax.tree.structure(after)]
    if forms[0] != forms[1]:
        raise ValueError(f"its state changed structure in a round, from {forms[0]} to {forms[1]}")

    def conform(path: Any, old: Any, new: Any) -> Any:
        old, new = jnp.asarray(old), jnp.asarray(new)
        if old.shape != new.shape or eqx.is_inexact_array(old) < eqx.is_inexact_array(new):
            raise ValueError(
                f"its state{jax.tree_util.keystr(path)} changed in a round, from "
                f"{old.dtype}{list(old.shape)} to {new.dtype}{list(new.shape)}"
            )
        return new if new.dtype == old.dtype else new.astype(old.dtype)

    return jax.tree.map_with_path(conform, before, after)


def make_game(env: Any, policy: Any, horizon: int) -> Game:
    if isinstance(env, type) or not hasattr(env, "game"):
        raise TypeError(
            f"env is {reprlib.repr(env)}, but must be an environment, such as MultiPlay(means)"
        )
    return env.game(policy, horizon)
