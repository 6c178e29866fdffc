import numpy as np
import optax
import pytest

import bandit_jax as bj

TWO = bj.MultiPlay([0.6, 0.4])


@pytest.mark.slow
def test_softelim_reaches_its_best_regret():
    tuned = bj.tune(TWO, bj.SoftElim(), horizon=200)
    exact = bj.exact_regret(TWO, tuned.policy, horizon=200)
    assert exact <= 4.72
    assert abs(tuned.gain.difference - (7.2086093 - exact)) < 4 * tuned.gain.stderr
    assert list(tuned.curve.columns) == ["regret", "theta"]
    assert len(tuned.plot().lines[0].get_xdata()) == 100


@pytest.mark.slow
def test_cbt_improves_on_its_defaults():
    tuned = bj.tune(bj.InfiniteArms(), bj.CBT(), horizon=1000)
    assert bj.exact_regret(bj.InfiniteArms(), tuned.policy, horizon=1000) <= 50.3


def test_a_wild_optimiser_stays_in_range_on_a_family():
    family = [TWO, bj.MultiPlay([0.1, 0.9])]
    options = {"horizon": 20, "steps": 5, "runs": 64, "optimizer": optax.sgd(1e4)}
    tuned = bj.tune(family, bj.EpsilonGreedy(), **options)
    assert np.all((tuned.curve.epsilon > 0) & (tuned.curve.epsilon < 1))


def test_a_policy_with_nothing_to_tune_is_refused():
    with pytest.raises(ValueError, match="Greedy has no real parameter"):
        bj.tune(TWO, bj.Greedy(), horizon=10)
