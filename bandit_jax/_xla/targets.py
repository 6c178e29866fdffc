"""The ways in which a program can be built, each for one kind of hardware."""

import enum
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import lax
from jaxtyping import PyTree

from bandit_jax._xla.batching import map_runs
from bandit_jax._xla.plain import is_plain

T = TypeVar("T")


class Target(enum.Enum):
    """On a `CPU`, a round is short kernels, each across a block's runs. Starting them would take
    most of a narrow block's time, so there the whole loop becomes one `CPU_KERNEL`."""

    PLAIN, CPU, CPU_KERNEL, GPU = range(4)

    @property
    def is_cpu(self) -> bool:
        """Whether branches and loops of unknown length are cheap."""
        return self in (Target.CPU, Target.CPU_KERNEL)

    def map_runs(self, function: Callable[..., PyTree], *args: PyTree) -> PyTree:
        """`jax.vmap(function, in_axes=-1, out_axes=-1)(*args)`."""
        if self is Target.PLAIN:
            return jax.vmap(function, -1, -1)(*args)
        return map_runs(function, *args, for_cpu=self.is_cpu)


def for_any_platform(function: Callable[..., T], *args: Any) -> T:
    """`function(target, *args)`, inside a program that the caller compiles for any platform."""
    if is_plain():
        return function(Target.PLAIN, *args)
    return lax.platform_dependent(
        *args,
        cpu=lambda *args: function(Target.CPU, *args),
        default=lambda *args: function(Target.GPU, *args),
    )
