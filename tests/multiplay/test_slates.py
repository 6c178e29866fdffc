import re
from itertools import permutations

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from bandit_jax.multiplay.slates.choice import best_with_random_ties
from bandit_jax.multiplay.slates.search import over_subsets
from bandit_jax.protocols.discounts import ByTable
from tests.multiplay.cases import assert_agrees, run


def reward(means, table, slates):
    slates = np.atleast_2d(slates)
    assert (np.diff(np.sort(slates)) > 0).all()
    assert slates.min() >= 0
    reach = np.cumprod(table[np.arange(len(table)), slates[:, :-1]], axis=1)
    return means[slates[:, 0]] + (reach * means[slates[:, 1:]]).sum(1)


def instances(count, arms, plays, form):
    rng = np.random.default_rng(0)
    means, tables = rng.random((count, arms)), rng.random((count, plays - 1, arms))
    if form == "by arm":
        tables = np.broadcast_to(tables[:, :1], tables.shape)
    if form == "product":
        tables = tables[:, :1] * rng.random((count, plays - 1, 1))
    return means, np.array(tables)


def solve(optimiser, means, tables):
    batched = jax.jit(jax.vmap(lambda mean, table: optimiser(mean, ByTable(table))))
    return np.asarray(batched(means, tables))


@pytest.mark.parametrize(("arms", "plays"), [(7, 4), (3, 3)])
@pytest.mark.parametrize(
    ("optimiser", "form"), [(bj.slates.by_arm, "by arm"), (bj.slates.exhaustive, "table")]
)
def test_exact_optimisers_match_brute_force(optimiser, form, arms, plays):
    means, tables = instances(200, arms, plays, form)
    means[100:], tables[100:] = np.round(means[100:] * 2) / 2, np.round(tables[100:] * 2) / 2
    every = np.array(list(permutations(range(arms), plays)))
    for mean, table, slate in zip(means, tables, solve(optimiser, means, tables), strict=True):
        best = reward(mean, table, every).max()
        assert reward(mean, table, slate) > best - 1e-6
        assert reward(mean, table, bj.MultiPlay(mean, plays, table).best_slate()) > best - 1e-12


@pytest.mark.parametrize("form", ["table", "product"])
def test_the_approximate_optimiser_averages_999_thousandths(form):
    means, tables = instances(1000, 20, 5, form)
    slates = solve(bj.slates.approximate, means, tables)
    ratios = np.concatenate(
        [
            reward(mean, table, slate) / reward(mean, table, over_subsets(mean, table))
            for mean, table, slate in zip(means, tables, slates, strict=True)
        ]
    )
    print(f"{form}: mean {ratios.mean():.5f}, worst {ratios.min():.4f}")
    assert ratios.mean() >= 0.999
    assert ratios.max() < 1 + 1e-12


@pytest.mark.parametrize(("plays", "form"), [(5, "product"), (9, "by arm")])
def test_no_swap_improves_the_optimum_of_a_hundred_arms(plays, form):
    (means,), (table,) = instances(1, 100, plays, form)
    best = bj.MultiPlay(means, plays, table).best_slate()
    rivals = np.tile(best, (plays, 100, 1))
    for position, arm in np.ndindex(plays, 100):
        rivals[position, arm, best == arm] = best[position]
        rivals[position, arm, position] = arm
    assert reward(means, table, rivals.reshape(-1, plays)).max() == reward(means, table, best)


def test_an_optimum_out_of_reach_is_an_error():
    (means,), (table,) = instances(1, 300, 40, "table")
    with pytest.raises(ValueError, match="out of reach"):
        bj.simulate(bj.MultiPlay(means, 40, table), bj.MPTS(), horizon=10, runs=1)
    with pytest.raises(ValueError, match="out of reach"):
        jax.eval_shape(lambda table: bj.MultiPlay(means, 40, table).best_slate(), table)


def test_regret_is_against_the_exact_optimum():
    (means,), (table,) = instances(1, 5, 3, "table")
    rewards = reward(means, table, np.array(list(permutations(range(5), 3))))
    data = run(bj.MultiPlay(means, 3, table), bj.Uniform(), 100, record_at=[100])
    assert_agrees(data, 100 * (rewards.max() - rewards.mean()), 0)


def test_a_users_optimiser_chooses_the_slate():
    env = bj.MultiPlay([0.5, 0.4, 0.1], 2, arm_discount=[0.2, 0.9, 0.5])
    policy = bj.BCMPTS(optimiser=lambda theta, discounts: jnp.array([2, 0]))
    data = run(env, policy, 10, runs=1)
    np.testing.assert_allclose(data.effective_pulls, [5, 0, 10])
    np.testing.assert_allclose(data.final_regret, 10 * (0.4 + 0.9 * 0.5 - 0.1 - 0.5 * 0.5), 1e-6)


@pytest.mark.parametrize(("arms", "plays"), [(8, 5), (34, 3), (6, 2)])
def test_the_search_agrees_with_the_one_over_subsets(arms, plays):
    means, tables = instances(200, arms, plays, "table")
    means[100:], tables[100:] = np.round(means[100:] * 4) / 4, np.round(tables[100:] * 4) / 4
    slates = solve(bj.slates.exhaustive, means, tables)
    for mean, table, slate in zip(means, tables, slates, strict=True):
        assert reward(mean, table, slate) > reward(mean, table, over_subsets(mean, table)) - 1e-6


def test_a_long_slate_by_arm_agrees_with_the_search_over_subsets():
    means, tables = instances(90, 12, 9, "by arm")
    means[30:60], tables[30:60] = np.round(means[30:60] * 4) / 4, np.round(tables[30:60] * 4) / 4
    tables[60:] = 1 - tables[60:] ** 8  # discounts that are barely under 1
    slates = solve(bj.slates.by_arm, means, tables)
    for mean, table, slate in zip(means, tables, slates, strict=True):
        assert reward(mean, table, slate) > reward(mean, table, over_subsets(mean, table)) - 2e-6


@pytest.mark.parametrize("name", ["by_arm", "exhaustive", "approximate"])
def test_ties_favour_no_arm_and_a_nan_gives_no_slate(name):
    table = ByTable(jnp.full((2, 5), 0.5))
    choose = jax.jit(
        jax.vmap(lambda m, key: best_with_random_ties(getattr(bj.slates, name), m, table, key))
    )
    means = np.tile([1.0, 0.0, 1.0, 0.0, 0.0], (6001, 1))
    means[-1, 1] = np.nan
    *slates, last = np.asarray(choose(means, jax.random.split(jax.random.key(0), len(means))))
    found, counts = np.unique(slates, axis=0, return_counts=True)
    assert found.tolist() == [[a, 2 - a, c] for a in (0, 2) for c in (1, 3, 4)]
    assert np.abs(counts - 1000).max() < 130
    assert (last == -1).all()


@pytest.mark.parametrize("optimiser", [bj.slates.by_arm, bj.slates.exhaustive])
def test_small_problems_need_no_loop_sort_or_indexing(optimiser):
    def choose(means, key):
        return optimiser(means, ByTable(np.full((4, 20), 0.5)), key)

    keys = jax.random.split(jax.random.key(0), 32)
    text = jax.jit(jax.vmap(choose)).lower(jnp.ones((32, 20)), keys).as_text()
    assert "stablehlo.select" in text
    assert not re.findall(r"hlo\.(while|sort|gather|scatter|reduce_window)", text)
