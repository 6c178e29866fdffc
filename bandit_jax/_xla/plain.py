"""The switch that turns every trick in this folder off."""

import contextlib
from collections.abc import Iterator

import jax

# JAX keys its caches of traces by this, so a helper traced in one mode is not reused in the other.
_plain = jax.make_user_context(False)


def is_plain() -> bool:
    return _plain.value


@contextlib.contextmanager
def plain_mode() -> Iterator[None]:
    """Inside this block, simulations use only stock `jax.vmap` and `lax.scan`.

    No compiler option, attribute, barrier or batching rule of this package is used. Results have
    the same distribution, and come more slowly. Use it to check a surprising result, or on a JAX
    release that breaks the fast path.

    >>> import bandit_jax as bj
    >>> with plain_mode():
    ...     result = bj.simulate(bj.MultiPlay([0.6, 0.4]), bj.CUCB(), horizon=10, runs=4)
    """
    with _plain(True):
        yield
