"""The constants C in the lower bounds regret ≥ C ln T, as differentiable functions."""

from typing import Any

from jaxtyping import ArrayLike, Float

from bandit_jax._support.checks import (
    PROBABILITY,
    array_library,
    is_traced,
    real_array,
    whole_number,
)
from bandit_jax.protocols.bounds import Bound


def _excess(a: Any, b: Any, difference: Any, xp: Any) -> Any:
    """a ln(a / b) - a + b, which is never negative, given `difference` = b - a."""
    regular = (a > 0) & (b > 0)
    safe_a, safe_b = xp.where(regular, a, 1.0), xp.where(regular, b, 1.0)
    close = xp.abs(difference) < 0.1 * a
    x = xp.where(close, difference, 0.0) / safe_a
    series = x**2 * sum((-x) ** k / (k + 2) for k in range(14))  # x - ln(1 + x)
    value = xp.where(close, a * series, difference - a * xp.log(safe_b / safe_a))
    return xp.where((a > 0) & (b <= 0), xp.inf, value)


def bernoulli_kl(p: Float[ArrayLike, "..."], q: Float[ArrayLike, "..."]) -> Any:
    """d(p, q), accurate for close arguments and at 0 and 1.

    >>> round(float(bernoulli_kl(0.0, 0.18)), 6)
    0.198451
    """
    xp, p, q = array_library(p, q), real_array("p", p), real_array("q", q)
    PROBABILITY.check("p", p)
    PROBABILITY.check("q", q)
    return _excess(p, q, q - p, xp) + _excess(1 - p, 1 - q, p - q, xp)


def _descending(name: str, values: Any, xp: Any) -> Any:
    values = real_array(name, values)
    PROBABILITY.check(name, values)
    return -xp.sort(-values)


def _cost_per_nat(loss: Any, p: Any, q: Any, xp: Any) -> Any:
    """loss / d(p, q) where p < q, and infinity elsewhere, with finite derivatives."""
    usable = (p < q) & (q < 1)
    divergence = bernoulli_kl(xp.where(usable, p, 0.25), xp.where(usable, q, 0.5))
    return xp.where(usable, loss / divergence, xp.where(p < q, 0.0, xp.inf))


def classify_arms(means: Float[ArrayLike, " K"], plays: int) -> dict[str, list[int]]:
    """The arms above, at and below the L-th largest mean (Komiyama et al., A.1).

    >>> classify_arms([0.5, 0.7, 0.5, 0.1], plays=2)
    {'optimal': [1], 'marginal': [0, 2], 'suboptimal': [3]}
    """
    values = real_array("means", means)
    margin = sorted(values)[-whole_number("plays", plays, 1, len(values))]
    classes = {"optimal": values > margin, "marginal": values == margin}
    classes["suboptimal"] = values < margin
    return {name: members.nonzero()[0].tolist() for name, members in classes.items()}


def _below_margin(means: Any, margin: Any, xp: Any) -> Any:
    return xp.where(means < margin, _cost_per_nat(margin - means, means, margin, xp), 0.0).sum()


def multiplay_constant(means: Float[ArrayLike, " K"], plays: int) -> Any:
    """Bound (7): Σ (μ_L - μ_i) / d(μ_i, μ_L) over the strictly suboptimal arms.

    >>> round(float(multiplay_constant([0.7, 0.6, 0.5, 0.4, 0.3], plays=2)), 4)
    8.9979
    """
    xp = array_library(means)
    ranked = _descending("means", means, xp)
    return _below_margin(ranked, ranked[whole_number("plays", plays, 1, len(ranked)) - 1], xp)


def position_based_constant(
    means: Float[ArrayLike, " K"], examination: Float[ArrayLike, " L"]
) -> Any:
    """Σ_k min_l Δ_kl / d(κ_l θ_k, κ_l θ_L), over the strictly suboptimal arms k.

    Δ_kl is the loss from inserting k at l and pushing the rest down (Lagrée et al. 2016).

    >>> round(float(position_based_constant([.45, .35, .25, .15, .05], [.9, .6, .3])), 4)
    5.5919
    """
    xp = array_library(means, examination)
    theta, kappa = _descending("means", means, xp), _descending("examination", examination, xp)
    leaders = theta[: whole_number("the number of positions", len(kappa), 1, len(theta))]
    margin = theta[xp.maximum((kappa > 0).sum() - 1, 0)]
    pushed_down = xp.cumsum(((kappa - xp.append(kappa[1:], 0.0)) * leaders)[::-1])[::-1]
    rates = theta[:, None] * kappa
    costs = _cost_per_nat(pushed_down - rates, rates, margin * kappa, xp).min(axis=1)
    return xp.where((theta < margin) & (kappa[0] > 0), costs, 0.0).sum()


def cascade_constant(means: Float[ArrayLike, " K"], plays: int) -> Any:
    """Π_{j<L} (1 - w_j) Σ_{i>L} (w_L - w_i) / d(w_i, w_L), for the cascade model."""
    constant = multiplay_constant(means, plays)
    return constant * (1 - _descending("means", means, array_library(means))[: plays - 1]).prod()


def discounted(means: Any, reach: Any, scanning: bool) -> Bound:
    """The bound for `MultiPlay` with discounts by position. Unreachable positions do not count."""
    xp = array_library(means, reach)
    undiscounted = not is_traced(reach) and ((reach == 1) | (reach == 0)).all()
    if not (undiscounted or scanning):
        return Bound("position-based bound", "asymptotic", position_based_constant(means, reach))
    constant = _below_margin(means, _descending("means", means, xp)[(reach > 0).sum() - 1], xp)
    return Bound("bound (7)", "asymptotic" if undiscounted else "conjectured", constant)
