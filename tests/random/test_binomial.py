import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import bandit_jax as bj
from bandit_jax.random.binomial import binomial_quantile

KEY = jax.random.key(0)
quantile = jax.jit(binomial_quantile)


def upper_tail(k, n, p):
    """The share of all 2^32 words whose draw is k or more, for p ≤ 1/2, found by bisection."""
    low, high = np.zeros(k.shape, np.int64), np.full(k.shape, 2**32)
    for _ in range(33):
        middle = np.minimum((low + high) // 2, 2**32 - 1)
        reaches = np.asarray(quantile(middle.astype(np.uint32), n, p)) >= k
        low, high = np.where(reaches, middle + 1, low), np.where(reaches, high, middle)
    return low / 2**32


def test_the_quantile_matches_the_distribution_and_its_tails():
    rng = np.random.default_rng(0)
    n = np.round(np.exp(rng.uniform(0, np.log(2**31 - 1), 60_000)))
    n[::3] = rng.integers(1, 200, len(n[::3]))
    p = np.minimum(np.exp(rng.uniform(np.log(1e-6), np.log(300), len(n))) / n, 0.5)
    p[::2] = rng.uniform(0, 0.5, len(p[::2]))
    p = p.astype(np.float32).astype(float)
    k = np.maximum(np.round(n * p + rng.uniform(-5, 6, len(n)) * np.sqrt(n * p * (1 - p) + 1)), 1)
    drawn = upper_tail(k, n.astype(np.int32), p.astype(np.float32))
    exact = stats.binom.sf(k - 1, n, p)
    error, tail = np.abs(drawn - exact), np.minimum(exact, 1 - exact)
    assert error.max() < 1e-5
    assert (error < 0.02 * tail + 2e-6).all()  # twenty float32 terms round by about this much
    assert drawn[exact < 1e-12].max() < 1e-9
    rare = (k == 1) & (exact < 1e-3)
    assert np.allclose(drawn[rare], exact[rare], rtol=1e-5, atol=2.0**-32)


@pytest.mark.parametrize(
    ("n", "p"), [(1, 0.3), (40, 0.9), (1000, 0.016), (2 * 10**9, 1e-9), (2**31 - 1, 0.7)]
)
def test_draws_have_the_binomial_distribution(n, p):
    draws = np.asarray(bj.random.binomial(KEY, jnp.full(200_000, n), p))
    law = stats.binom(n, float(np.float32(p)))
    jitter = np.random.default_rng(0).random(len(draws))
    counts, where = np.unique(draws, return_inverse=True)
    levels = law.cdf(counts - 1)[where] + jitter * law.pmf(counts)[where]
    assert stats.kstest(levels, "uniform").pvalue > 1e-5


def test_certain_counts_are_exact():
    n, p = np.array([0, 0, 7, 7, 2**31 - 1, 2**31 - 1]), np.array([0.3, 1, 0, 1, 0, 1])
    draws = jax.vmap(lambda key: bj.random.binomial(key, n, p))(bj.run_keys(0, 1000))
    assert draws.dtype == jnp.int32
    assert (np.asarray(draws) == np.floor(n * p)).all()


def test_a_batch_draws_what_each_key_draws_alone_with_no_loop():
    keys, n = bj.run_keys(0, 4), jnp.array([5, 500, 10**9])
    batched = jax.jit(jax.vmap(lambda key: bj.random.binomial(key, n, 0.25)))
    assert (batched(keys)[2] == bj.random.binomial(keys[2], n, 0.25)).all()
    assert "while" not in batched.lower(keys).as_text()
    with jax.enable_x64():
        assert (batched(keys)[2] == bj.random.binomial(keys[2], np.asarray(n), 0.25)).all()


@pytest.mark.parametrize(("n", "p"), [(-1, 0.5), (2**31, 0.5), (2.5, 0.5), (3, 1.5), (3, np.nan)])
def test_known_arguments_out_of_range_are_refused(n, p):
    with pytest.raises(ValueError, match="but must be"):
        bj.random.binomial(KEY, n, p)


def test_traced_arguments_out_of_range_give_minus_one():
    n, p = jnp.array([-1, 3, 3]), jnp.array([0.5, 1.5, jnp.nan])
    assert jax.jit(bj.random.binomial)(KEY, n, p).tolist() == [-1, -1, -1]
