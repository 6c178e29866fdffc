"""Lets an array operation know that it is being traced for a GPU, where launches cost the most."""

from contextlib import AbstractContextManager

import jax

# JAX keys its caches of traces by this, so a helper traced for one is not reused for the other.
_for_gpu = jax.make_user_context(False)


def is_for_gpu() -> bool:
    return _for_gpu.value


def tracing_for_gpu() -> AbstractContextManager[None]:
    return _for_gpu(True)
