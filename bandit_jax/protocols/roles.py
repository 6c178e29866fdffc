"""Which parts of a policy's state belong to `select`, and which to `update`.

A wrapper that changes when a policy learns needs to know. `select` may leave a note for `update`,
such as the chance with which it drew the slate, and that note must meet its own round's feedback.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import PyTree

from bandit_jax._xla.flow import flow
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

        def roles_in(call: Callable[[PyTree, Setting], PyTree]) -> tuple[PyTree, PyTree]:
            return flow(call, jax.tree.map(jnp.asarray, state), setting)

        chosen, _ = roles_in(
            lambda state, setting: policy.select(state, setting, t, setting.key)[1]
        )
        learned, (in_state, in_setting) = roles_in(
            lambda state, setting: policy.update(state, setting, t, slate, setting.blank_feedback)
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
        in_setting = dataclasses.replace(in_setting, horizon=False, key=False)
        return cls(learned, (jax.tree.map(operator.and_, chosen, in_state), in_setting))
