import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import bandit_jax as bj
from bandit_jax.random.bits import child, threefry, unit_interval, words


@pytest.mark.parametrize("number", [0, 1, 12345, 2**31 - 1])
def test_child_is_fold_in(number):
    key = jax.random.key(42)
    expected = jax.random.key_data(jax.random.fold_in(key, number))
    np.testing.assert_array_equal(child(words(key), number), expected)


def test_seeds_have_no_run_in_common():
    seeds = [0, 1, 2**32, 2**32 + 1, 2**64 - 1]
    keys = np.concatenate([jax.random.key_data(bj.run_keys(seed, 1000)) for seed in seeds])
    assert len(np.unique(keys, axis=0)) == 5000


@pytest.mark.parametrize("rate", [1e-9, 1e-7, 1e-4])
def test_a_tiny_rate_has_its_threshold_within_one_in_two_to_the_32(rate):
    draws = unit_interval(jnp.arange(2**19, dtype=jnp.uint32))
    assert abs(int((draws < np.float32(rate)).sum()) - rate * 2**32) < 1


def test_rates_of_zero_and_one_are_certain():
    low, high = unit_interval(jnp.array([0, 2**32 - 1], jnp.uint32))
    assert 0 < low < high < 1


def test_uniform_draws_are_uniform_and_independent():
    u = np.asarray(jax.vmap(lambda key: bj.random.uniform(key, (2,)))(bj.run_keys(0, 200_000)))
    for first, second in [(u[:, 0], u[:, 1]), (u[::2, 0], u[1::2, 0])]:
        counts = np.histogram2d(first, second, 20, [(0, 1), (0, 1)])[0]
        assert stats.chisquare(counts.ravel()).pvalue > 1e-5


def test_a_batch_of_keys_is_refused():
    with pytest.raises(ValueError, match="vmap"):
        bj.random.uniform(bj.run_keys(0, 3))


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ((0, 0), (0, 0), (0x9D1C5EC6, 0x8BD50731)),
        ((0xFFFFFFFF,) * 2, (0xFFFFFFFF,) * 2, (0xFD36D048, 0x2D17272C)),
        ((0x243F6A88, 0x85A308D3), (0x13198A2E, 0x03707344), (0xBA3E4725, 0xF27D669E)),
    ],
)
def test_thirteen_rounds_give_random123s_known_answers(counter, key, expected):
    assert tuple(map(int, threefry(tuple(np.uint32(key)), *np.uint32(counter)))) == expected
