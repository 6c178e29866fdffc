"""How few runs an answer takes. These are deviations over runs, and no timing is involved."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from experiments.instances import DISCOUNTED, SCENARIO_1, SCENARIO_2


def deviation(env, first, second, runs=1024):
    """Of one run's difference in regret at 3,000 rounds."""
    result = bj.simulate(env, {"a": first, "b": second}, horizon=3000, runs=runs, record_at=3000)
    return np.subtract(*result.data.final_regret.values).std(ddof=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "first", "second", "most"),
    [
        (SCENARIO_1, bj.MPTS(temperature=0.9), bj.MPTS(temperature=1.1), 7),
        (SCENARIO_2, bj.MPTS(), bj.IMPTS(), 9.5),
        (DISCOUNTED, bj.BCMPTS(temperature=0.9), bj.BCMPTS(temperature=1.1), 6.5),
    ],
)
def test_policies_that_meet_the_same_clicks_differ_little(env, first, second, most):
    found = deviation(env, first, second, runs=4096)
    print(f"deviation {found:.2f}")
    assert found < most


def test_a_click_rate_of_one_in_a_billion_is_met():
    """Of an arm's 2³² first draws, only the smallest can click this soon, and all are tried."""
    env, shows, rate = bj.MultiPlay([1e-9]), 2000, 1e-9

    def has_clicked(draw):
        def show(luck, t):
            response, luck = env.step(luck, t, jnp.zeros(1, jnp.int32), jax.random.key(0))
            return luck, response.feedback.clicks[0]

        luck = env.init(jax.random.key(0))._replace(waits=draw[None])
        return jax.lax.scan(show, luck, jnp.arange(1, shows + 1, dtype=jnp.int32))[1].any()

    clicked = jax.jit(jax.vmap(has_clicked))(jnp.arange(10_000, dtype=jnp.uint32))
    assert int(clicked.sum()) / 2**32 == pytest.approx(shows * rate, rel=0.002)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wrt", "name", "most"), [("policy", "temperature", 2.5), ("env", "discount", 3.5)]
)
def test_the_default_gradient_is_precise_at_a_papers_size(wrt, name, most):
    found = bj.regret_gradient(
        DISCOUNTED, bj.BCMPTS(), horizon=10_000, runs=1024, wrt=wrt, parameters=name
    )
    print(name, getattr(found.gradient, name), getattr(found.stderr, name))
    assert (found.method, found.smoothed) == ("differences", True)
    assert getattr(found.stderr, name) < most


@pytest.mark.slow
def test_a_baseline_that_meets_the_same_clicks_cuts_the_scores_noise():
    options = {"horizon": 1000, "runs": 32_768, "parameters": "temperature", "method": "score"}
    found = bj.regret_gradient(SCENARIO_1, bj.MPTS(), **options)
    print(f"score {found.gradient.temperature:.2f}, {found.stderr.temperature * 32_768**0.5:.1f}")
    assert found.stderr.temperature * 32_768**0.5 < 135


def test_softelims_score_has_little_noise():
    env = bj.MultiPlay([0.6, 0.4])
    found = bj.regret_gradient(env, bj.SoftElim(), horizon=200, runs=100_000, method="score")
    assert abs(found.gradient.theta - 6.986) < 4 * found.stderr.theta
    assert abs(found.value - 7.2086093) < 4 * found.value_stderr
    assert found.stderr.theta * 100_000**0.5 < 33
