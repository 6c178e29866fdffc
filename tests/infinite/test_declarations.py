"""Users' code is honoured or refused, and never silently ignored."""

import io

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import bandit_jax as bj
from bandit_jax import losses, priors, theory
from bandit_jax._engine.joining import make_game
from tests.infinite.cases import assert_mean, final

UNIFORM = bj.InfiniteArms()


def arms_tried(env, rule, horizon=200):
    return bj.simulate(env, rule, horizon=horizon, runs=64).data.arms_tried.item()


def subclass(parent, **body):
    return type(f"My{parent.__name__}", (parent,), body)


def always(value):
    return lambda self, *_: jnp.asarray(value)


@pytest.mark.parametrize(
    ("parent", "body", "arms"),
    [
        (losses.Exponential, {"sample": always(9.0)}, 200),
        (losses.Gamma, {"sample": always(9.0)}, 200),
        (losses.Poisson, {"sample": always(9.0), "positive_mean": lambda self, mean: mean}, 200),
        (losses.Poisson, {"log_zero": lambda self, mean: 0 * mean - 50}, 200),
    ],
)
def test_overridden_losses_are_drawn(parent, body, arms):
    env = bj.InfiniteArms(losses=subclass(parent, **body)())
    assert arms_tried(env, bj.CBT(target=0.1)) == arms


@pytest.mark.parametrize("parent", [losses.Bernoulli, losses.Poisson])
def test_overridden_positive_losses_are_drawn(parent):
    env = bj.InfiniteArms(losses=subclass(parent, sample_positive=always(1e-3))())
    assert arms_tried(env, bj.CBT(target=0.01)) == 1


def test_losses_that_are_no_longer_what_they_inherit_are_refused():
    with pytest.raises(TypeError, match=r"overrides sample.*subclass losses\.Losses"):
        bj.InfiniteArms(losses=subclass(losses.Poisson, sample=always(9.0))())
    env = bj.InfiniteArms(losses=subclass(losses.Bernoulli, sample_positive=always(2.0))())
    with pytest.raises(ValueError, match="needs Bernoulli losses"):
        make_game(env, bj.TwoTarget(), 100)
    with pytest.raises(ValueError, match="use simulate"):
        bj.exact_regret(env, bj.CBT(), horizon=100)


def triangle(self, mean):
    return 2 * mean


@pytest.mark.parametrize(
    ("parent", "body", "message"),
    [
        (priors.Uniform, {"sample": always(0.5)}, r"subclass priors\.Prior"),
        (priors.Sine, {"quantile": lambda self, u: u}, "does not draw from its density"),
        (priors.Uniform, {"density": triangle, "alpha": 2.0, "beta": 2.0}, "does not draw"),
        (priors.Uniform, {"density": triangle, "quantile": lambda self, u: u**0.5}, "disagree"),
        (priors.Sine, {"alpha": 1.0}, "disagree"),
        (
            priors.Prior,
            {"density": triangle, "quantile": lambda self, u: u**0.5, "alpha": 1.0, "beta": 1.0},
            "alpha and beta, 1 and 1, disagree with its density",
        ),
        (
            priors.Prior,
            {"density": lambda self, mean: mean, "sample": always(0.5), "alpha": 1.0, "beta": 2.0},
            "integrates to 0.5",
        ),
        (priors.Prior, {"density": triangle, "alpha": 2.0, "beta": 2.0}, "quantile or sample"),
    ],
)
def test_a_prior_that_contradicts_itself_is_refused(parent, body, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bj.InfiniteArms(subclass(parent, **body)())


def test_another_sampler_of_the_same_prior_is_used():
    halves = subclass(
        priors.Uniform, sample=lambda self, key: jax.random.randint(key, (), 0, 256) / 256
    )
    regret = final(bj.InfiniteArms(halves()), bj.CBT(), 1, runs=64)
    np.testing.assert_array_equal(regret * 256 % 1, 0)


def test_a_density_that_loses_its_digits_near_zero_is_accepted():
    prior = subclass(priors.OneMinusCos, density=lambda self, mean: 1 - jnp.cos(jnp.pi * mean))()
    assert bj.InfiniteArms(prior).bound().constant == pytest.approx(1.248757)


@pytest.mark.parametrize(
    ("parent", "body"),
    [(bj.CBT, {"keep": always(False)}), (bj.EmpiricalCBT, {"lower_bound": always(1.0)})],
)
def test_a_rule_does_not_inherit_the_skipping_of_code_that_it_overrides(parent, body):
    assert arms_tried(UNIFORM, subclass(parent, **body)()) == 200


@pytest.mark.parametrize("parent", [bj.SRun, bj.TwoTarget])
def test_a_rule_that_loses_its_skipping_keeps_its_regret(parent):
    rule = subclass(parent, prepared=lambda self, known: parent.prepared(self, known))()
    assert not make_game(UNIFORM, rule, 200).dealer.skips
    assert_mean(final(UNIFORM, rule, 200), bj.exact_regret(UNIFORM, parent(), horizon=200))


def test_a_base_with_no_keep_declares_for_the_class_that_writes_it():
    base = subclass(bj.Rule, switches_on_loss=True, commits=always(False))
    written = subclass(base, keep=always(False))
    assert make_game(UNIFORM, written(), 100).dealer.skips
    rewritten = subclass(written, keep=always(True), commits=always(False))
    assert not make_game(UNIFORM, rewritten(), 100).dealer.skips


def test_patched_classes_lose_their_shortcuts(monkeypatch):
    monkeypatch.setattr(bj.CBT, "keep", always(False))
    assert not make_game(UNIFORM, bj.CBT(), 100).dealer.skips
    with pytest.raises(ValueError, match="use simulate"):
        bj.exact_regret(UNIFORM, bj.CBT(), horizon=100)
    monkeypatch.setattr(priors.Uniform, "quantile", lambda self, u: u / 2)
    with pytest.raises(TypeError, match="does not draw from its density"):
        make_game(UNIFORM, bj.CBT(), 100)


def test_methods_of_a_rule_that_would_be_bypassed():
    with pytest.raises(TypeError, match="define commits too, or subclass Rule"):
        make_game(UNIFORM, subclass(bj.TwoTarget, keep=always(False))(), 100)
    with pytest.raises(TypeError, match="defines recall"):
        make_game(UNIFORM, subclass(bj.CBT, recall=always(True))(), 100)
    ageing = subclass(bj.SubsampledGreedy, score=lambda self, arm, rounds: arm.mean / rounds)
    assert make_game(UNIFORM, ageing(), 100).recalls == "ageing"


class Budgeted(bj.Rule):
    """Leaves its arm in every round until it has lost 5, with losses of 1."""

    def keep(self, arm, past):
        return past.total_loss >= 5


def test_a_plain_rule_sees_the_total_loss():
    assert arms_tried(bj.ArmPool(np.ones((1, 20))), Budgeted()) == 5


@pytest.mark.parametrize("rule", [bj.IdealisedCBT(1e-11), bj.IdealisedEmpiricalCBT(1e-20)])
def test_an_endless_search_is_refused(rule):
    with pytest.raises(ValueError, match="would try over 10,000,000 arms"):
        make_game(UNIFORM, rule, 10)


@pytest.mark.parametrize(
    ("a", "b"), [(200, 1e5), (1e5, 200), (1e6, 3e6), (0.01, 1), (1, 0.05), (0.5, 1e6)]
)
def test_averages_over_narrow_and_singular_priors(a, b):
    cost = theory.exploration_cost(priors.Beta(a, b), losses.Exponential())
    assert cost == pytest.approx(a / (a + b), rel=1e-5)


def test_a_bound_whose_alpha_overflows():
    constant = theory.infinite_constant(priors.Beta(200, 1e5), losses.Bernoulli())
    assert constant == pytest.approx(0.000795, rel=0.01)  # about 200 / (1e5 e), by Stirling


MASKED = np.ma.masked_greater([[1.0, 2.0], [99.0, 4.0]], 50)


@pytest.mark.parametrize(
    "table",
    [
        MASKED,
        list(MASKED),
        {"a": MASKED[:, 0], "b": MASKED[:, 1]},
        pd.DataFrame({"a": [1, None], "b": [2, 4]}, dtype="Int64"),
    ],
)
def test_a_pool_leaves_gaps_out(table):
    np.testing.assert_array_equal(bj.ArmPool(table).supply.means, [1, 3])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.read_csv(io.StringIO(",a\n0,1\n1,2\n")), "index_col=0"),
        (pd.DataFrame({"a": [1, 2]}).reset_index(), "row labels"),
        (pd.DataFrame({"day": pd.to_datetime(["2020-01-01"]), "a": [1]}), "'day' holds datetime"),
        (np.array([[1 + 1j]]), "complex"),
        ({"a": [1e30]}, "larger unit"),
    ],
)
def test_a_pool_refuses_columns_that_are_not_losses(table, message):
    with pytest.raises(ValueError, match=message):
        bj.ArmPool(table)
