import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, special, stats

from bandit_jax import losses, priors, theory
from bandit_jax.random.bits import unit_interval
from tests.infinite.cases import PRIORS


@pytest.mark.parametrize(
    ("name", "constant", "poisson", "exponential", "factor", "lemma_3"),
    [
        ("uniform", 1.414214, 1.277505, 0.5, 1.09665, 14.14),
        ("sine", 1.067318, 1.274590, 0.5, 1.16952, 23.20),
        ("cos", 1.248757, 1.395496, 0.702642, 1.24179, 40.01),
    ],
)
def test_constants(name, constant, poisson, exponential, factor, lemma_3):
    prior, coin = PRIORS[name], losses.Bernoulli()
    assert theory.infinite_constant(prior, coin) == pytest.approx(constant, abs=1e-6)
    assert theory.exploration_cost(prior, losses.Poisson()) == pytest.approx(poisson, abs=1e-6)
    assert theory.exploration_cost(prior, losses.Gamma()) == pytest.approx(exponential, abs=1e-6)
    assert theory.empirical_factor(prior.beta) == pytest.approx(factor, abs=1e-5)
    target = theory.exact_target(prior, coin, 100)
    assert 100 * target == pytest.approx(lemma_3, abs=0.005)
    assert theory.threshold_regret(prior, coin, 100, target) == pytest.approx(100 * target)


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (2, 5), (3, 0.7)])
def test_p_and_v_of_a_beta_prior(a, b):
    prior, zeta = priors.Beta(a, b), np.array([1e-6, 0.01, 0.4])
    gain = zeta * special.betainc(a, b, zeta) - a / (a + b) * special.betainc(a + 1, b, zeta)
    np.testing.assert_allclose(theory.p(prior, zeta), special.betainc(a, b, zeta), rtol=1e-8)
    np.testing.assert_allclose(theory.v(prior, zeta), gain, rtol=1e-8)


def test_derivatives():
    prior = PRIORS["sine"]
    assert jax.grad(lambda z: theory.v(prior, z))(0.3) == pytest.approx(theory.p(prior, 0.3), 1e-4)

    def target(high):  # √(2 high / n)
        return theory.exact_target(priors.Uniform(high), losses.Bernoulli(), 100)

    assert jax.grad(target)(0.5) == pytest.approx(0.1, rel=1e-3)


@pytest.mark.parametrize("name", PRIORS)
def test_the_rare_good_arms_of_a_billion_rounds_are_drawn_in_proportion(name):
    """Every 32-bit draw that can fall under the target is enumerated."""
    prior = PRIORS[name]
    zeta = theory.asymptotic_target(prior, losses.Bernoulli(), 10**9)
    bits = jnp.arange(int(2 * theory.p(prior, zeta) * 2**32), dtype=jnp.uint32)
    means = np.asarray(jax.jit(lambda x: prior.quantile(unit_interval(x)))(bits), float)
    assert (means <= zeta).sum() / 2**32 == pytest.approx(theory.p(prior, zeta), rel=1e-3)
    gain = np.maximum(zeta - means, 0).sum() / 2**32
    assert gain == pytest.approx(theory.v(prior, zeta), rel=1e-3, abs=0)


@pytest.mark.parametrize("name", PRIORS)
def test_a_quantile_inverts_its_density(name):
    prior, levels = PRIORS[name], np.linspace(0.001, 0.999, 50)
    reached = [integrate.quad(prior.density, 0, x)[0] for x in prior.quantile(jnp.array(levels))]
    np.testing.assert_allclose(reached, levels, atol=2e-6)


@pytest.mark.parametrize(
    ("family", "mean", "law"),
    [
        (losses.Bernoulli(), 0.2, stats.bernoulli(0.2)),
        (losses.Binomial(5), 1.5, stats.binom(5, 0.3)),
        (losses.Binomial(100), 2.0, stats.binom(100, 0.02)),
        (losses.Poisson(), 0.9, stats.poisson(0.9)),
        (losses.Poisson(), 3.0, stats.poisson(3)),
        (losses.Poisson(), 9.0, stats.poisson(9)),
        (losses.Poisson(), 500.0, stats.poisson(500)),
        (losses.Poisson(), 1e5, stats.poisson(1e5)),
        (losses.Exponential(), 3.0, stats.expon(scale=3)),
        (losses.Gamma(3), 2.0, stats.gamma(3, scale=2 / 3)),
        (losses.Gamma(0.5), 2.0, stats.gamma(0.5, scale=4)),
    ],
)
def test_losses_follow_their_laws(family, mean, law):
    bits = tuple(np.random.default_rng(0).integers(2**32, size=(2, 100_000), dtype=np.uint32))
    draw = jax.vmap(lambda words: family.prepared(mean).from_bits(words, jnp.float32(mean)))
    points = law.ppf(np.linspace(0.01, 0.99, 99))
    below = (np.asarray(jax.jit(draw)(bits))[:, None] <= points).mean(axis=0)
    assert np.abs(below - law.cdf(points)).max() < 0.008  # Dvoretzky, Kiefer and Wolfowitz: 6e-6
