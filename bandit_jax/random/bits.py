"""Counter-based random bits: Threefry-2x32 (Salmon et al. 2011), unrolled so that it fuses."""

import enum
import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int, Key, UInt32

from bandit_jax._support.checks import MAX_RUNS, whole_number
from bandit_jax._xla.barriers import stored_pair
from bandit_jax._xla.lanewise import lanewise, positions

Words = tuple[UInt32[Array, "..."], UInt32[Array, "..."]]

KEY_ROUNDS = 20  # as JAX derives its keys
DRAW_ROUNDS = 13  # the fewest that the authors found to pass BigCrush
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)


class Stream(enum.IntEnum):
    """One word of the counter. Values are far from those that `jax.random` uses on a key."""

    UNIFORM = 0x90000000
    NORMAL = 0xA0000000
    GAUSSIAN = 0xA8000000
    BOOST = 0xB0000000
    PROPOSAL = 0xC0000000
    BINOMIAL = 0xD0000000


def threefry(key: Words, first: Any, second: Any, rounds: int = DRAW_ROUNDS) -> Words:
    """Two random words for each counter (`first`, `second`)."""
    *key_words, x, y = jnp.broadcast_arrays(*map(jnp.uint32, (*key, first, second)))
    return _mixed(key_words, x, y, rounds)


@partial(jax.jit, static_argnames="rounds")
def _mixed(key: list[Array], x: Array, y: Array, rounds: int) -> Words:
    """All arrays have one shape, so that batching treats this as one operation, traced once."""
    schedule, x, y = (*key, key[0] ^ key[1] ^ _PARITY), x + key[0], y + key[1]
    for done in range(1, rounds + 1):
        shift = np.uint32(_ROTATIONS[(done - 1) % 8])
        x = lax.add(x, y)
        rotated = lax.shift_left(y, shift) | lax.shift_right_logical(y, np.uint32(32) - shift)
        y = lax.bitwise_xor(rotated, x)
        if done % 4 == 0:
            n = done // 4
            x, y = x + schedule[n % 3], y + (schedule[(n + 1) % 3] + np.uint32(n))
    return x, y


def stream_bits(key: Words, stream: Stream, like: Array, attempt: int = 0) -> Words:
    """Two random words for each entry along the first axis of `like`."""
    return threefry(key, positions(len(like), like), np.uint32(stream + (attempt << 24)))


def child(key: Words, number: Any) -> Words:
    """The words of `jax.random.fold_in(key, number)`."""
    return threefry(key, 0, number, KEY_ROUNDS)


def words(key: Key[Array, ""]) -> Words:
    data = jax.random.key_data(key)
    if data.ndim != 1:
        raise ValueError(f"key holds {data.shape[:-1]} keys, but must be one: use jax.vmap")
    if data.shape != (2,):  # another generator's key
        data = jax.random.bits(key, (2,), jnp.uint32)
    return data[0], data[1]


def as_key(key: Words) -> Key[Array, ""]:
    return jax.random.wrap_key_data(jnp.stack(key), impl="threefry2x32")


def round_key(key: Words, t: Any) -> Key[Array, ""]:
    return as_key(stored_pair(*child(key, t)))


def fold_in(key: Key[Array, ""], number: Int[ArrayLike, ""]) -> Key[Array, ""]:
    """A new key, equal to `jax.random.fold_in(key, number)` and quicker inside a simulation.

    Args:
        key: One key.
        number: A whole number. Each gives an independent key.
    """
    return round_key(words(key), number)


def seed_words(seed: int) -> Any:
    high, low = divmod(whole_number("seed", seed, 0, 2**64 - 1), 2**32)
    return np.uint32(high), np.uint32(low)


def run_keys(seed: int, runs: int) -> Key[Array, " runs"]:
    """The keys that `simulate` gives to runs 0, 1, ..., for use with `rollout`.

    Args:
        seed: The seed given to `simulate`.
        runs: How many keys to give.
    """
    numbers = jnp.arange(whole_number("runs", runs, 1, MAX_RUNS))
    return jax.vmap(lambda run: as_key(child(seed_words(seed), run)))(numbers)


def unit_interval(bits: UInt32[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The midpoint (bits + 1/2) / 2^32, strictly inside (0, 1) and at full resolution near 0."""
    return jnp.minimum((bits.astype(jnp.float32) + 0.5) * 2.0**-32, 1 - 2.0**-24)


@lanewise
def _uniform(key: Words, like: Array) -> Array:
    return unit_interval(stream_bits(key, Stream.UNIFORM, like)[0])


def uniform(key: Key[Array, ""], shape: tuple[int, ...] = ()) -> Float[Array, "*shape"]:
    """Uniform draws on (0, 1), spaced 2^-32 apart near 0.

    Args:
        key: One JAX random key.
        shape: The shape of the result.
    """
    return _uniform(words(key), jnp.zeros(math.prod(shape), bool)).reshape(shape)


def _avalanche(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """MurmurHash3's 32-bit finaliser, a bijection."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def priorities(key: Words, arms: Array) -> UInt32[Array, "..."]:
    """A random number for each arm that no other arm shares: what breaks ties."""
    return _avalanche(_avalanche(arms.astype(jnp.uint32) + key[0]) + key[1])
