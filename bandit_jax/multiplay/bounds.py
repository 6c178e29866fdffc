"""The constants C in the lower bounds regret ≥ C ln T, as differentiable functions.

Where a constant has a jump, a kink or an infinite slope in some value, its derivative in that
value is NaN. The other derivatives are unaffected.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from bandit_jax._support.checks import (
    POSITIVE,
    PROBABILITY,
    Range,
    array_library,
    is_traced,
    real_array,
    whole_number,
)
from bandit_jax.protocols.bounds import Bound

_SERIES = np.array([(-1) ** k / (k + 2) for k in reversed(range(14))])  # (x - ln(1 + x)) / x²
_COSTS_AT_ONCE = 2**15


@jax.custom_jvp
def _identity(values: Any, slope: Any) -> Any:
    return values


_identity.defjvps(lambda tangent, _, values, slope: tangent * slope, None)


def _no_slope(values: Any, where: Any) -> Any:
    """`values`, with a derivative of NaN in the entries marked by `where`."""
    if not is_traced(values):
        return values
    return _identity(values, jnp.where(where, jnp.nan, 1).astype(values.dtype))


def _probabilities(name: str, values: Any) -> Any:
    values = real_array(name, values)
    PROBABILITY.check(name, values)
    return values


def _excess(a: Any, b: Any, difference: Any, xp: Any) -> Any:
    """a ln(a / b) - a + b, which is never negative, given `difference` = b - a."""
    regular = (a > 0) & (b > 0)
    safe_a, safe_b = xp.where(regular, a, 1.0), xp.where(regular, b, 1.0)
    close = xp.abs(difference) < 0.1 * a
    x = xp.where(close, difference, 0.0) / safe_a
    series = x * x * xp.polyval(_SERIES, x)
    value = xp.where(close, a * series, difference - a * xp.log(safe_b / safe_a))
    return xp.where((a > 0) & (b <= 0), xp.inf, value)


def _divergence(p: Any, q: Any, xp: Any) -> Any:
    return _excess(p, q, q - p, xp) + _excess(1 - p, 1 - q, p - q, xp)


def bernoulli_kl(p: Float[ArrayLike, "..."], q: Float[ArrayLike, "..."]) -> Any:
    """The Kullback-Leibler divergence d(p, q), accurate for close arguments and at 0 and 1.

    Args:
        p: The true mean. The slope in `p` is infinite at 0 and 1, so its derivative is NaN there.
        q: The mean that it is compared with.

    >>> round(float(bernoulli_kl(0.0, 0.18)), 6)
    0.198451
    """
    xp = array_library(p, q)
    p, q = xp.broadcast_arrays(_probabilities("p", p), _probabilities("q", q))
    infinite = ((q == 0) | (q == 1)) & (p != q)
    return _divergence(_no_slope(p, (p == 0) | (p == 1) | infinite), _no_slope(q, infinite), xp)


def _cost_per_nat(loss: Any, p: Any, q: Any, xp: Any) -> Any:
    """loss / d(p, q) where p < q, and infinity elsewhere, with finite derivatives."""
    usable = (p < q) & (q < 1)
    divergence = _divergence(xp.where(usable, p, 0.25), xp.where(usable, q, 0.5), xp)
    return xp.where(usable, loss / divergence, xp.where(p < q, 0.0, xp.inf))


def _descending(name: str, values: Any, xp: Any) -> Any:
    return -xp.sort(-_probabilities(name, values))


def _tied(ranked: Any, xp: Any) -> Any:
    same = ranked[1:] == ranked[:-1]
    return xp.append(same, False) | xp.append(False, same)


def _ranked_means(means: Any, plays: Any, xp: Any, best_reach: Any = None) -> Any:
    """The means, largest first. With `best_reach`, the order of the leaders matters too."""
    ranked = _descending("means", means, xp)
    margin = ranked[xp.maximum(plays - 1, 0)]
    deciding = ranked == margin if best_reach is None else ranked >= margin
    certain = (ranked == margin) & (margin * (1 if best_reach is None else best_reach) == 1)
    rough = (deciding & _tied(ranked, xp)) | certain | (ranked == 0)
    return _no_slope(ranked, rough & (plays < len(ranked)))


def classify_arms(means: Float[ArrayLike, " K"], plays: int) -> dict[str, list[int]]:
    """The arms above, at and below the L-th largest mean (Komiyama et al., A.1).

    Args:
        means: Each arm's mean.
        plays: L, the number of arms shown in a round.

    >>> classify_arms([0.5, 0.7, 0.5, 0.1], plays=2)
    {'optimal': [1], 'marginal': [0, 2], 'suboptimal': [3]}
    """
    values = real_array("means", means)
    margin = sorted(values)[-whole_number("plays", plays, 1, len(values))]
    classes = {"optimal": values > margin, "marginal": values == margin}
    classes["suboptimal"] = values < margin
    return {name: members.nonzero()[0].tolist() for name, members in classes.items()}


def _lai_robbins(means: Any, plays: Any, xp: Any) -> Any:
    ranked = _ranked_means(means, plays, xp)
    margin = ranked[plays - 1]
    return xp.where(ranked < margin, _cost_per_nat(margin - ranked, ranked, margin, xp), 0.0).sum()


def multiplay_constant(means: Float[ArrayLike, " K"], plays: int) -> Any:
    """The Lai-Robbins constant Σ (μ_L - μ_i) / d(μ_i, μ_L), over the strictly suboptimal arms.

    This form for multiple plays is due to Anantharam, Varaiya and Walrand (1987).

    Args:
        means: Each arm's mean, in any order. μ_L is the L-th largest.
        plays: L, the number of arms shown in a round.

    >>> round(float(multiplay_constant([0.7, 0.6, 0.5, 0.4, 0.3], plays=2)), 4)
    8.9979
    """
    plays = whole_number("plays", plays, 1, len(real_array("means", means)))
    return _lai_robbins(means, plays, array_library(means))


def _position_based(means: Any, kappa: Any, xp: Any) -> Any:
    """The position-based constant, for a `kappa` that never increases."""
    reachable = (kappa > 0).sum()
    theta = _ranked_means(means, reachable, xp, best_reach=kappa[0])
    leaders, margin = theta[: len(kappa)], theta[xp.maximum(reachable - 1, 0)]

    def costs(arms: Any, kappa: Any) -> Any:
        pushed_down = xp.cumsum(((kappa - xp.append(kappa[1:], 0.0)) * leaders)[::-1])[::-1]
        rates = arms[:, None] * kappa
        return _cost_per_nat(pushed_down - rates, rates, margin * kappa, xp)

    if xp is np:
        parts = np.array_split(theta, 1 + len(theta) * len(kappa) // _COSTS_AT_ONCE)
        least = np.concatenate([costs(arms, kappa).min(axis=1) for arms in parts])
    else:
        # Positions with equal κ cost the same. A discount of 1 can only fall, so the derivative
        # is that of the position which is cheapest once it has fallen.
        kappa = jnp.asarray(kappa)
        falling = -kappa * jnp.cumsum(jnp.append(False, kappa[1:] == kappa[:-1]))
        cost, change = jax.jvp(lambda kappa: costs(theta, kappa), (kappa,), (falling,))
        cheapest = kappa == kappa[cost.argmin(axis=1), None]
        chosen = jnp.where(cheapest, change, jnp.inf).argmin(axis=1)
        least = cost[jnp.arange(len(theta)), chosen]
    return xp.where((theta < margin) & (reachable > 0), least, 0.0).sum()


def position_based_constant(
    means: Float[ArrayLike, " K"], examination: Float[ArrayLike, " L"]
) -> Any:
    """Σ_k min_l Δ_kl / d(κ_l θ_k, κ_l θ_L), over the strictly suboptimal arms k.

    Δ_kl is the loss from inserting k at l and pushing the rest down (Lagrée et al. 2016).

    Args:
        means: Each arm's θ, in any order.
        examination: Each position's κ, in any order.

    >>> round(float(position_based_constant([.45, .35, .25, .15, .05], [.9, .6, .3])), 4)
    5.5919
    """
    xp = array_library(means, examination)
    theta, kappa = _descending("means", means, xp), _descending("examination", examination, xp)
    plays = whole_number("the number of positions", len(kappa), 1, len(theta))
    rough = _tied(kappa, xp) | (kappa == 0) | (kappa * theta[plays - 1] == 1)
    return _position_based(theta, _no_slope(kappa, rough), xp)


def cascade_constant(means: Float[ArrayLike, " K"], plays: int) -> Any:
    """Π_{j<L} (1 - w_j) Σ_{i>L} (w_L - w_i) / d(w_i, w_L), for the cascade model.

    Args:
        means: Each arm's attraction w, in any order.
        plays: L, the number of arms shown in a round.
    """
    constant = multiplay_constant(means, plays)
    return constant * (1 - _descending("means", means, array_library(means))[: plays - 1]).prod()


def with_kinks(discount: Any) -> Any:
    """`MultiPlay`'s discount, with no derivative where the bound has none.

    The bound jumps at 0. Where separate discounts are 1, it has no one slope for all directions.
    """
    return _no_slope(discount, (discount == 0) | ((discount == 1) & ((discount == 1).sum() > 1)))


def discounted(means: Any, reach: Any, scanning: bool) -> Bound:
    """The bound for `MultiPlay` with discounts by position. Unreachable positions do not count."""
    xp = array_library(means, reach)
    undiscounted = not is_traced(reach) and ((reach == 1) | (reach == 0)).all()
    if not (undiscounted or scanning):
        return Bound("position-based bound", "asymptotic", _position_based(means, reach, xp))
    constant = _lai_robbins(means, (reach > 0).sum(), xp)
    return Bound("Lai-Robbins bound", "asymptotic" if undiscounted else "conjectured", constant)


def _gaussian(means: Any, plays: Any, sigma: Any, xp: Any) -> Any:
    ranked = -xp.sort(-real_array("means", means))
    margin = ranked[plays - 1]
    ranked = _no_slope(ranked, (ranked == margin) & _tied(ranked, xp) & (plays < len(ranked)))
    gaps = ranked[plays - 1] - ranked
    return xp.where(gaps > 0, 2 * sigma**2 / xp.where(gaps > 0, gaps, 1), 0.0).sum()


def gaussian_constant(
    means: Float[ArrayLike, " K"], plays: int, sigma: Float[ArrayLike, ""]
) -> Any:
    """The Lai-Robbins constant for Gaussian arms: Σ 2σ² / (μ_L - μ_i), over arms below μ_L.

    It is `multiplay_constant` with the divergence d(μ, μ') = (μ - μ')² / 2σ².

    Args:
        means: Each arm's mean, in any order. μ_L is the L-th largest.
        plays: L, the number of arms shown in a round.
        sigma: σ, the standard deviation of a reward.

    >>> float(gaussian_constant([1.0, 0.5, -1.0], plays=1, sigma=2.0))
    20.0
    """
    Range().check("means", means)
    POSITIVE.check("sigma", sigma)
    plays = whole_number("plays", plays, 1, len(real_array("means", means)))
    return _gaussian(means, plays, sigma, array_library(means, sigma))


def gaussian(means: Any, reach: Any, sigma: Any) -> Bound:
    """The bound for Gaussian rewards with discounts by position. A reward shows whether its
    position was reached, so a discount scales the cost and the information of a show alike."""
    constant = _gaussian(means, (reach > 0).sum(), sigma, array_library(means, reach, sigma))
    return Bound("Lai-Robbins bound", "asymptotic", constant)
