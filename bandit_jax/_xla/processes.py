"""The few exchanges between processes that `jax.distributed` has joined."""

from typing import TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

T = TypeVar("T")


def gather_runs(tree: T) -> T:
    """Every process's runs, joined along the last axis in the order of the processes."""
    if jax.process_count() == 1:
        return tree
    return jax.tree.map(
        lambda x: np.concatenate(x, axis=-1), multihost_utils.process_allgather(tree)
    )


def agreed(text: str) -> bool:
    """Whether every process gave this same text. All must give the same length."""
    every = gather_runs(np.frombuffer(text.encode(), np.uint8)[:, None])
    return bool((every == every[:, :1]).all())
