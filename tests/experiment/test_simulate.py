import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bandit_jax as bj
from experiments.instances import SCENARIO_1
from tests.experiment.user_policies import Scripted, always
from tests.multiplay.cases import MEANS, RUNS, assert_agrees, run

SLATE = [0, 1]


def test_a_run_depends_on_the_seed_and_its_number_alone():
    alone = run(SCENARIO_1, bj.MPTS(), 100, runs=37, seed=2**40, record_at=[7], keep_runs=True)
    policies = [bj.CUCB(), bj.MPTS(), bj.MPTS(temperature=2)]
    crowd = bj.simulate(SCENARIO_1, policies, horizon=100, runs=RUNS, seed=2**40, keep_runs=True)
    same = crowd.data.isel(policy=1, run=slice(37))
    np.testing.assert_array_equal(alone.final_regret, same.final_regret)
    np.testing.assert_array_equal(alone.regret.sel(round=7), same.regret.sel(round=7))
    other_seed = run(SCENARIO_1, bj.MPTS(), 100, runs=37, seed=0)
    assert (alone.final_regret != other_seed.final_regret).mean() > 0.8


def test_policies_meet_the_same_luck():
    """Both show arm 0 until its third click, in different positions and company."""

    def until_three_clicks(*slate):
        return Scripted(lambda s, *_: jnp.where(s[0] < 3, jnp.array(slate), jnp.array([1, 2])))

    policies = {"first": until_three_clicks(0, 1), "second": until_three_clicks(2, 0)}
    env = bj.MultiPlay([0.2, 0.5, 0.5], plays=2)
    first, second = bj.simulate(env, policies, horizon=200, runs=512).data.final_regret.values
    np.testing.assert_array_equal(first, second)
    assert abs(first.mean() - 0.3 * 3 / 0.2) < 4.5 * first.std() / 512**0.5


def test_sums_keep_five_digits_over_ten_million_rounds():
    class Stubborn(bj.BCMPTS):
        def select(self, state, setting, t, key):
            # Any drift in N, the effective number of draws, shows as an invalid slate.
            draws = state.clicks[2] + state.misses.value[2]
            exact = jnp.abs(draws - 0.3 * (t - 1)) <= 1e-5 * 0.3 * t
            return jnp.where(exact, jnp.array([0, 2]), -1), state

    data = run(bj.MultiPlay([0.9, 0.6, 0.5], 2, 0.3), Stubborn(), 10**7, runs=1)
    assert data.final_regret.item() == pytest.approx(300_000, rel=1e-5)
    assert data.effective_pulls[2].item() == pytest.approx(3e6, rel=1e-5)


def test_x64_leaves_the_law_unchanged():
    with jax.enable_x64():
        data = run(SCENARIO_1, bj.MPTS(), 1000, record_at=[100, 1000])
    assert data.attrs["x64"]
    assert_agrees(data, [11.754, 28.153], [0.073, 0.239])


def test_one_round_of_one_run_has_no_standard_error():
    data = run(bj.MultiPlay([0.3, 0.5]), always(0), 1, runs=1)
    assert data.final_regret.item() == pytest.approx(0.2)
    assert np.isnan(data.regret_stderr).all()


def test_whole_numbers_of_any_type_are_accepted():
    data = run(SCENARIO_1, bj.MPTS(), 1e2, runs=np.int64(RUNS), seed=np.uint8(1))
    assert {1, 10, 100} <= set(data["round"].values)


@pytest.mark.parametrize(
    "bad", [{"horizon": 10.5}, {"horizon": 0}, {"runs": 0}, {"seed": -1}, {"record_at": [11]}]
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} (is|holds)"):
        bj.simulate(SCENARIO_1, bj.MPTS(), **{"horizon": 10, "runs": 1} | bad)


def test_policies_with_one_label_are_told_apart_by_their_parameters():
    policies = [bj.MPTS(), bj.MPTS(prior=(2, 1))]
    labels = bj.simulate(SCENARIO_1, policies, horizon=1, runs=RUNS).data.policy
    assert labels.values.tolist() == ["mp-ts(prior=(1, 1))", "mp-ts(prior=(2, 1))"]


def test_a_policy_of_the_other_kind_is_an_error_that_names_both():
    with pytest.raises(TypeError, match="MPTS cannot play InfiniteArms"):
        run(bj.InfiniteArms(bj.priors.Uniform(), bj.losses.Bernoulli()), bj.MPTS(), 10)


@pytest.mark.parametrize(
    "policy",
    [
        always(1, 1),
        always(0, 5),
        Scripted(lambda state, _, t, key: bj.top(state + jnp.where(t == 4, jnp.nan, 0), 2)),
    ],
)
def test_an_invalid_slate_is_an_error_that_names_the_policy(policy):
    with pytest.raises(ValueError, match=r"policy mine, in run 0, .* invalid slate"):
        run(SCENARIO_1, {"mine": policy}, 10, runs=1)


@pytest.mark.parametrize(
    ("field", "message"),
    [(2**40, "must be a number in"), ({1, 2}, "hashable"), (jax.random.key(0), "is a key")],
)
def test_a_field_that_no_program_can_take_is_named(field, message):
    with pytest.raises((TypeError, ValueError), match=f"Scripted.choose .*{message}"):
        run(SCENARIO_1, Scripted(field), 10, runs=1)


def test_new_numbers_compile_nothing(compiles):
    run(SCENARIO_1, bj.MPTS(), 10)
    compiles.clear()
    run(bj.MultiPlay(MEANS, 2, 0.5), bj.MPTS((2, 3), 0.5), 70, seed=9, record_at=[3])
    assert not compiles


def test_other_numbers_of_runs_need_two_programs_at_most(compiles):
    for runs in (100, 200, 300, 500, 1000, 2000, 3000):
        run(bj.MultiPlay([0.5, 0.2, 0.1]), bj.Oracle(), 1000, runs=runs)
    assert 1 <= len(compiles) <= 2


def test_a_changed_global_is_seen_and_an_unchanged_one_compiles_nothing(compiles, monkeypatch):
    policy = Scripted(lambda *_: jnp.array(SLATE))
    for _ in range(2):
        assert run(SCENARIO_1, policy, 10, runs=1).final_regret == 0
    assert len(compiles) <= 1
    monkeypatch.setitem(globals(), "SLATE", [0, 2])
    assert run(SCENARIO_1, policy, 10, runs=1).final_regret.item() == pytest.approx(1)


def test_the_progress_bar_is_quiet_off_a_terminal(capsys):
    run(SCENARIO_1, bj.MPTS(), 10)
    assert capsys.readouterr() == ("", "")
    run(SCENARIO_1, bj.MPTS(), 10, progress=True)
    assert "100%" in capsys.readouterr().err


def test_importing_changes_no_setting_and_loads_no_heavy_library(python):
    process = python(
        "import sys, jax\n"
        "before = dict(jax.config.values)\n"
        "import bandit_jax as bj\n"
        "[getattr(bj, name) for name in bj.__all__]\n"
        "assert before.items() <= jax.config.values.items()\n"
        "assert not {'xarray', 'matplotlib'} & set(sys.modules)\n"
    )
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 0, output
