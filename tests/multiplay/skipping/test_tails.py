"""The tails' mathematics in float32, against SciPy in float64."""

import jax
import numpy as np
from scipy import special

from bandit_jax.multiplay.skipping import tails

RNG = np.random.default_rng(0)
A, B = np.exp(RNG.uniform(np.log(1e-2), np.log(2e9), (2, 4000))).astype(np.float32).astype(float)
# From one to six deviations where the logit is nearly normal, and as far where it is exponential.
DISTANCE = np.float32(RNG.uniform(1, 6, len(A)) * np.sqrt(1 / A + 1 / B + 1 / A**2)).astype(float)


def exact_mass():
    logit = np.log(A / B) - DISTANCE
    small = special.betainc(A, B, special.expit(logit))
    return np.where(logit < 0, small, special.betaincc(B, A, special.expit(-logit)))


def in_float32(function, *arrays):
    results = jax.jit(function)(*map(np.float32, np.broadcast_arrays(*arrays)))
    return [np.asarray(result, float) for result in results]


def test_the_bound_lies_above_the_tail_and_close_to_it():
    exact, mass = exact_mass(), in_float32(tails.bound, DISTANCE, A, B)[1]
    assert (mass >= exact).all()
    usual = (np.minimum(A, B) > 1) & (exact < 0.01) & (exact > 1e-15)
    assert usual.sum() > 1000
    assert (mass[usual] < 1.5 * exact[usual]).all()


def test_the_mean_weight_of_a_proposal_is_the_tails_mass():
    excess, weights = special.roots_laguerre(40)
    exact = exact_mass()
    mass = weights @ in_float32(tails.propose, DISTANCE, excess[:, None], A, B)[1]
    smooth = (exact > 1e-12) & (exact < 0.05) & (B > 1)  # so that the quadrature converges
    assert smooth.sum() > 2000
    np.testing.assert_allclose(mass[smooth], exact[smooth], rtol=1e-4)


def test_a_point_on_the_wrong_side_of_the_mode_bounds_nothing():
    assert in_float32(tails.bound, [0.0, -0.5, np.nan], 30.0, 70.0)[1].tolist() == [1, 1, 1]
