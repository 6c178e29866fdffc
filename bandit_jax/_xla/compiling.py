"""What XLA is told about a program. None of it changes a result."""

import contextlib
import enum
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

from bandit_jax._xla.barriers import plain_barriers

_MOST_FUSED_RUNS, _MOST_FUSED_ARMS = 16, 32
# XLA runs these outside its kernels, or in libraries.
_UNFUSABLE = re.compile(
    r"hlo\.(scatter|sort|top_k|custom_call|composite|fft|dot_general|convolution|reduce_window|"
    r"cholesky|triangular_solve|rng)"
)


class Style(enum.Enum):
    """On a CPU, a round is `SHORT_KERNELS`, each across a block's runs. Starting them would take
    most of a narrow block's time, so there the whole loop becomes `ONE_KERNEL`."""

    ACCELERATOR, SHORT_KERNELS, ONE_KERNEL = range(3)

    @classmethod
    def of(cls, is_cpu: bool, fusable: tuple[int, int] | None = None) -> "Style":
        """`fusable` gives the runs and arms of a block whose operations are all known."""
        if not is_cpu:
            return cls.ACCELERATOR
        if fusable and fusable[0] <= _MOST_FUSED_RUNS and fusable[1] <= _MOST_FUSED_ARMS:
            return cls.ONE_KERNEL
        return cls.SHORT_KERNELS

    @property
    def options(self) -> dict[str, Any] | None:
        if self is Style.ACCELERATOR:
            return None
        # Each core has its own block, so splitting a kernel between cores only adds waiting.
        passes = "cpu-parallel-task-assigner"
        if self is Style.SHORT_KERNELS:
            # The first would remove the barriers of `stored`, and the second fails on them.
            passes += ",cse_barrier_expander,small-while-loop-hoisting"
        return {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": passes}


class Lowered(NamedTuple):
    stage: Any
    style: Style

    @classmethod
    def of(cls, traced: Any, style: Style, platform: str | None = None) -> "Lowered":
        with plain_barriers() if style is Style.SHORT_KERNELS else contextlib.nullcontext():
            return cls(traced.lower(lowering_platforms=platform and (platform,)), style)

    @property
    def can_compile(self) -> bool:
        return self.style is not Style.ONE_KERNEL or not _UNFUSABLE.search(self.stage.as_text())

    def compile(self) -> Callable[..., Any]:
        return self.stage.compile(self.style.options)


def in_one_kernel(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, marked as XLA marks the loops that it finds small enough for a kernel."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)

    @jax.jit
    def kernel(captured: list[Any], leaves: list[Any]) -> Any:
        # XLA aborts on an operand that the kernel never reads, so each is handed back.
        results = jax.core.eval_jaxpr(closed.jaxpr, captured, *leaves)
        return lax.optimization_barrier((results, captured, leaves))

    (first, *rest), *operands = kernel(closed.consts, jax.tree.leaves(args))
    first = set_xla_metadata(first, xla_cpu_small_call="true", inlineable="false")
    results, _ = lax.optimization_barrier(([first, *rest], operands))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)
