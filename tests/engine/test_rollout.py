import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from experiments.instances import SCENARIO_1
from tests.experiment.user_policies import always
from tests.multiplay.cases import MEANS, run

KEYS = bj.run_keys(seed=3, runs=16)


def simulated(env, policy):
    return run(env, policy, 80, seed=3, record_at=[5, 40], keep_runs=True).isel(run=slice(16))


def test_rollout_equals_simulate():
    def play(key):
        return bj.rollout(SCENARIO_1, bj.MPTS(), key, horizon=80, record_at=[40, 5])

    out, expected = jax.jit(jax.vmap(play))(KEYS), simulated(SCENARIO_1, bj.MPTS())
    assert out.ok.all()
    np.testing.assert_array_equal(out.final_regret, expected.final_regret)
    np.testing.assert_array_equal(out.regret[:, ::-1], expected.regret)
    assert jax.jit(play)(KEYS[7]).final_regret == out.final_regret[7]


def test_nested_vmaps_over_traced_environments_and_policies():
    def play(discount, exploration, key):
        env = bj.MultiPlay(MEANS, 2, discount)
        return bj.rollout(env, bj.CUCB(exploration), key, horizon=80)

    over_policies = jax.vmap(play, (None, 0, None))
    everything = jax.vmap(jax.vmap(over_policies, (None, None, 0)), (0, None, None))
    out = jax.jit(everything)(jnp.array([0.5, 1, 1.5]), jnp.array([1.5, 0.25, -1]), KEYS)
    for i, j in np.ndindex(2, 2):
        expected = simulated(bj.MultiPlay(MEANS, 2, [0.5, 1][i]), bj.CUCB([1.5, 0.25][j]))
        np.testing.assert_allclose(out.final_regret[i, :, j], expected.final_regret, rtol=1e-5)
    in_range = np.arange(3) < 2
    assert (out.ok == (in_range[:, None, None] & in_range)).all()
    assert (np.isnan(out.final_regret) != out.ok).all()


def test_a_traced_table_has_the_exact_optimum():
    table = np.random.default_rng(0).random((4, 2, 5))

    def play(table):
        return bj.rollout(bj.MultiPlay(MEANS, 3, table), always(0, 1, 2), KEYS[0], horizon=1)

    def reward(table, a, b, c):
        return MEANS[a] + table[0, a] * (MEANS[b] + table[1, b] * MEANS[c])

    gaps = [reward(t, *bj.MultiPlay(MEANS, 3, t).best_slate()) - reward(t, 0, 1, 2) for t in table]
    np.testing.assert_allclose(jax.jit(jax.vmap(play))(table).final_regret, gaps, atol=1e-6)


def test_an_invalid_slate_gives_nan():
    out = jax.jit(lambda key: bj.rollout(SCENARIO_1, always(2, 2), key, horizon=3))(KEYS[0])
    assert not out.ok
    assert np.isnan(out.regret).all()


def test_differentiating_names_expected_regret():
    def regret(theta):
        return bj.rollout(SCENARIO_1, bj.Softmax(theta), KEYS[0], horizon=3).final_regret

    with pytest.raises(TypeError, match="expected_regret"):
        jax.jit(jax.grad(regret))(1.0)
