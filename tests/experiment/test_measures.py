import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj

MEANS = np.array([0.3, 0.8, 0.5, 0.5])
ENV, POLICY, ROUNDS = bj.MultiPlay(MEANS, 2, 0.5), bj.BCMPTS(), np.array([1, 7, 40])
MEASURES = {
    "shown": lambda step: step.slate,
    "pulls": lambda step: step.pulls,
    "clicks": lambda step: step.state.clicks,
    "right": bj.measures.best_set,
    "exact": bj.measures.best_slate,
    "paid": bj.measures.reward,
    "gaps": bj.measures.total(lambda step: step.gap),
    "wrong": bj.measures.last(lambda step: step.gap > 0),
}


@pytest.fixture(scope="module")
def data():
    options = {"horizon": 40, "runs": 64, "seed": 5, "record_at": ROUNDS, "keep_runs": True}
    return bj.simulate(ENV, POLICY, measure=MEASURES, **options).data.isel(policy=0)


@pytest.fixture(scope="module")
def steps():
    play = jax.vmap(lambda key: bj.trace(ENV, POLICY, key, horizon=40))
    return jax.device_get(jax.jit(play)(bj.run_keys(5, 64)))


def test_trace_rollout_and_simulate_agree_run_for_run(data, steps):
    play = jax.vmap(lambda key: bj.rollout(ENV, POLICY, key, horizon=40, record_at=ROUNDS))
    unmeasured = bj.simulate(ENV, POLICY, horizon=40, runs=64, seed=5).data
    np.testing.assert_array_equal(data.regret, steps.regret[:, ROUNDS - 1])
    np.testing.assert_array_equal(data.regret, jax.jit(play)(bj.run_keys(5, 64)).regret)
    np.testing.assert_array_equal(data.final_regret, unmeasured.final_regret[0])


def test_each_measure_is_what_the_slates_and_clicks_imply(data, steps):
    slates, clicks = steps.slate, steps.feedback.clicks
    shown, gaps = slates[..., None] == np.arange(4), 1.05 - MEANS[slates] @ [1, 0.5]
    expected = {
        "shown": slates,
        "pulls": shown.sum(2).cumsum(1),
        "clicks": (shown * clicks[..., None]).sum(2).cumsum(1),
        "right": MEANS[slates].sum(2) > 1.29,  # either of the tied arms will do
        "exact": gaps < 1e-9,
        "paid": clicks.sum(2).cumsum(1),
        "gaps": gaps.cumsum(1),
        "wrong": np.maximum.accumulate((gaps > 1e-9) * np.arange(1, 41), axis=1),
    }
    assert (expected["right"] & ~expected["exact"]).any()
    for name, values in expected.items():
        values = values[:, ROUNDS - 1]
        np.testing.assert_allclose(data[name], values, atol=1e-5, err_msg=name)
        np.testing.assert_allclose(data[f"{name}_mean"], values.mean(0), atol=1e-5)
        np.testing.assert_allclose(data[f"{name}_stderr"], values.std(0, ddof=1) / 8, atol=1e-5)
    assert data.shown_mean.dims == ("round", "position")
    assert data.pulls.dims == ("run", "round", "arm")


def test_a_sweep_pads_arms_and_its_store_loads_measures(tmp_path):
    result = bj.sweep(
        lambda K: bj.MultiPlay(MEANS[:K], 2),
        bj.Oracle(),
        grid={"K": [2, 3]},
        horizon=5,
        runs=2,
        measure={"means": lambda step: step.means},
        store=tmp_path,
    )
    found = result.data.means_mean.sel(policy="oracle", round=5)
    np.testing.assert_allclose(found, [[0.3, 0.8, np.nan], MEANS[:3]], rtol=1e-6)
    assert bj.load(tmp_path).data.identical(result.data)


def test_a_best_set_ignores_positions_that_nobody_reaches():
    env, t = bj.MultiPlay(MEANS, 3, [0.5, 0]), jnp.int32(1)
    slates = jnp.array([[2, 1, 0], [0, 3, 1], [0, 2, 3]])
    found = jax.vmap(lambda slate: env.is_best_set(None, t, slate))(slates)
    assert found.tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (bj.measures.best_set, "must be a dict"),
        ({"a": 3}, "must be a function of a step"),
        ({"regret": lambda step: step.t}, "rename the measure"),
        ({"a": lambda step: step.state}, "'a' gave a Posterior .* one real number or array"),
        ({"a": lambda step: None}, "'a' gave None"),
    ],
)
def test_a_bad_measure_is_named(measure, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bj.simulate(ENV, POLICY, horizon=5, runs=2, measure=measure)


def test_measures_and_traces_too_large_for_memory_are_refused():
    with pytest.raises(MemoryError, match="smaller measures"):
        bj.simulate(ENV, POLICY, horizon=5, runs=10**7, measure={"a": lambda _: jnp.ones(10**5)})
    with pytest.raises(MemoryError, match="the trace would take"):
        bj.trace(ENV, POLICY, jax.random.key(0), horizon=10**9)
