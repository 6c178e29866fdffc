"""Which parts of a policy's state belong to `select`, and which to `update`.

A wrapper that changes when a policy learns needs to know. `select` may leave a note for `update`,
such as the chance with which it drew the slate, and that note must meet its own round's feedback.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PyTree

from bandit_jax._xla.dataflow import Node, follow, sources
from bandit_jax.protocols.policy import Setting


class Roles(NamedTuple):
    """Masks over a policy's state and setting, found from its traced code.

    Attributes:
        learned: True for each leaf of the state that `update` writes.
        notes: A pair, for the state and the setting. It is true for each leaf that `update` reads
            and that may differ by the next round: what `select` writes, and what the policy is
            told about the positions and the best slate.
    """

    learned: PyTree[bool]
    notes: tuple[PyTree[bool], Setting]

    @classmethod
    def of(cls, policy: Any, state: PyTree, setting: Setting) -> "Roles":
        """Raises if `select` and `update` both write one leaf, which then has no late value."""
        t, slate = jnp.int32(1), jnp.arange(setting.plays, dtype=jnp.int32)
        nodes = jax.tree.map(lambda x: Node(jnp.asarray(x)), (state, setting))

        def rewritten(call: Callable[[PyTree, Setting], PyTree]) -> tuple[PyTree, PyTree]:
            """The state that `call` gives, and a mask of its new leaves."""
            after = follow(call, *nodes)
            return after, jax.tree.map(operator.is_not, nodes[0], after)

        _, chosen = rewritten(lambda state, told: policy.select(state, told, t, told.key)[1])
        updated, learned = rewritten(
            lambda state, told: policy.update(state, told, t, slate, told.blank_feedback)
        )
        for (path, one), other in zip(
            jax.tree.leaves_with_path(chosen), jax.tree.leaves(learned), strict=True
        ):
            if one and other:
                raise ValueError(
                    f"{type(policy).__name__}'s select and update both write its "
                    f"state{jax.tree_util.keystr(path)}, so its feedback cannot come late: "
                    "give each a part of the state of its own"
                )
        read = sources(eqx.filter(updated, learned))
        in_state, in_setting = jax.tree.map(read.__contains__, nodes)
        in_setting = dataclasses.replace(in_setting, horizon=False, key=False)
        return cls(learned, (jax.tree.map(operator.and_, chosen, in_state), in_setting))
