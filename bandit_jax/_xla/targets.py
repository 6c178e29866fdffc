"""The ways in which a program can be built, each for one kind of hardware."""

import enum
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
from jax import lax
from jax.extend.core import Primitive, jaxpr_as_fun
from jax.interpreters import mlir
from jaxtyping import PyTree

from bandit_jax._xla.batching import map_runs
from bandit_jax._xla.plain import is_plain
from bandit_jax._xla.platforms import tracing_for_gpu
from bandit_jax._xla.ratios import with_exact_ratios
from bandit_jax._xla.tracing import is_traced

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
        if self.is_cpu:
            return map_runs(function, *args)
        with tracing_for_gpu():
            return map_runs(with_exact_ratios(function), *args, for_cpu=False)


_by_platform = Primitive("by_platform")
_by_platform.multiple_results = True
_by_platform.def_abstract_eval(lambda *_, on_cpu, elsewhere: on_cpu.out_avals)
_by_platform.def_impl(lambda *args, **params: jax.jit(partial(_by_platform.bind, **params))(*args))
mlir.register_lowering(
    _by_platform, mlir.lower_fun(lambda *args, on_cpu, **_: jaxpr_as_fun(on_cpu)(*args)), "cpu"
)
mlir.register_lowering(_by_platform, mlir.lower_fun(lambda *args, elsewhere, **_: elsewhere(*args)))


def for_any_platform(function: Callable[..., T], *args: Any) -> T:
    """`function(target, *args)`, inside a program that the caller compiles for any platform.

    The CPU's version is traced at once, which gives the shapes and any errors. The GPU's takes far
    longer, so it is traced only if it is lowered. The result cannot be batched or differentiated.
    """
    if is_plain():
        return function(Target.PLAIN, *args)
    on_cpu, shapes = jax.make_jaxpr(partial(function, Target.CPU), return_shape=True)(*args)
    (leaves, tree), x64 = jax.tree.flatten(args), jax.enable_x64.value

    def elsewhere(*leaves: Any) -> list[Any]:
        with jax.enable_x64(x64):
            return jax.tree.leaves(function(Target.GPU, *jax.tree.unflatten(tree, leaves)))

    if on_cpu.effects or is_traced(on_cpu.consts):  # neither can wait until the trace has ended
        results = lax.platform_dependent(*leaves, cpu=jaxpr_as_fun(on_cpu), default=elsewhere)
    else:
        results = _by_platform.bind(*leaves, on_cpu=on_cpu, elsewhere=elsewhere)
    return jax.tree.unflatten(jax.tree.structure(shapes), results)
