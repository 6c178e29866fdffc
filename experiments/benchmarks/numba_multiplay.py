"""The multi-play policies as numba loops, in float64. They share no code with the package.

What depends on one arm's counts alone is kept, and computed again only when that arm is shown.
`policy` and `cascade` are constants of each compiled loop, so unused branches cost nothing.
"""

from functools import cache
from math import e, exp, inf, log, sqrt

import numpy as np
from numba import njit

# All of fastmath, except for its assumption that nothing is infinite or NaN.
FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}
inline = njit(inline="always", fastmath=FAST, error_model="numpy")
# Reference counts on arrays passed to helpers would triple the time of the cheaper policies.
plain = njit(fastmath=FAST, error_model="numpy", _nrt=False)


@inline
def offer(slate, best, arm, score):
    """Keep the largest scores so far, in order."""
    place = len(slate) - 1
    if score > best[place]:
        while place > 0 and score > best[place - 1]:
            best[place], slate[place] = best[place - 1], slate[place - 1]
            place -= 1
        best[place], slate[place] = score, arm


@inline
def offer_with_ties(slate, best, arm, score, rng):
    if score > best[-1] - 1e-10:  # only a contender needs a random number
        offer(slate, best, arm, score + 1e-10 * rng.random())


@inline
def gamma(d, c, rng):
    """Marsaglia and Tsang's sampler of the shape d + 1/3, given c = 1 / √(9 d)."""
    while True:
        z = rng.standard_normal()
        v = 1 + c * z
        if v > 0:
            v, u = v * v * v, rng.random()
            if u < 1 - 0.0331 * z * z * z * z or log(u) < 0.5 * z * z + d * (1 - v + log(v)):
                return d * v


@inline
def odds(clicks, misses, kept, arm, rng):
    """Those of a draw from Beta(1 + clicks, 1 + misses). `kept` holds the sampler's constants."""
    return gamma(clicks + 2 / 3, kept[arm, 0], rng) / gamma(misses + 2 / 3, kept[arm, 1], rng)


@plain
def kl(p, q):
    q = min(max(q, 1e-15), 1 - 1e-15)
    return (p * log(p / q) if p > 0 else 0.0) + ((1 - p) * log((1 - p) / (1 - q)) if p < 1 else 0.0)


@plain
def negative_entropy(p):
    return p * log(p) + (1 - p) * log(1 - p) if 0 < p < 1 else 0.0


@inline
def kl_index(p, entropy, allowance, start):
    """Newton's method, from the arm's last index. A step under 1e-4 leaves far less error."""
    if p == 1 or allowance <= 0:
        return p
    q = start if p < start < 1 else min(p + sqrt(allowance / 2), (1 + p) / 2)
    for _ in range(50):
        step = (entropy - p * log(q) - (1 - p) * log(1 - q) - allowance) * q * (1 - q) / (q - p)
        q = min(q - step, (1 + q) / 2)
        if abs(step) < 1e-4:
            break
    return q


@inline
def log_chance_of_misses(misses, kappa, arm, theta):
    total = 0.0
    for place in range(len(kappa)):
        if misses[place, arm]:
            total += misses[place, arm] * log(1 - kappa[place] * theta)
    return total


@inline
def place_tangent(s, misses, kappa, kept, arm):
    """Keep the point, slope and height of a tangent to `log_chance_of_misses`, near the mode."""
    touch, highest = kept[arm, 0], (s + 1) / (s + 2)
    while True:
        touch, rate, curvature = min(touch, highest), 0.0, 0.0
        for place in range(len(kappa)):
            each = kappa[place] / (1 - kappa[place] * touch)
            rate += misses[place, arm] * each
            curvature += misses[place, arm] * each * each
        excess = rate * touch - s - 1
        if excess * excess < 0.1 * (s + 1) or (excess < 0 and touch == highest):
            break
        touch -= excess / (rate + touch * curvature + 1e-9)
    kept[arm, 0], kept[arm, 1] = touch, rate
    kept[arm, 2] = log_chance_of_misses(misses, kappa, arm, touch)


@inline
def position_posterior(s, misses, kappa, kept, arm, rng):
    """Rejection from the gamma density that the tangent puts above the posterior.

    Where the posterior still rises at 1, the tangent in ln θ gives a better envelope: a power.
    """
    touch, rate, height = kept[arm, 0], kept[arm, 1], kept[arm, 2]
    power = s + 1 - rate * touch
    rises = power > 0.5 * sqrt(s + 1)
    while True:
        theta = rng.random() ** (1 / power) if rises else rng.standard_gamma(s + 1) / rate
        if theta < 1:
            tangent = height - rate * (touch * log(theta / touch) if rises else theta - touch)
            if tangent - rng.standard_exponential() < log_chance_of_misses(
                misses, kappa, arm, theta
            ):
                return theta


@inline
def exp3m_slate(slate, weights, p, order, g, rng):
    arms, plays = len(weights), len(slate)
    rho = (1 / plays - g / arms) / (1 - g) if g < 1 else inf
    mass, heaviest = 0.0, 0.0
    for w in weights:
        mass, heaviest = mass + w, max(heaviest, w)
    cap = rho * mass
    if heaviest >= cap:
        capped, rest = 0, 0.0
        for _ in range(plays):
            capped, rest = 0, 0.0
            for w in weights:
                capped, rest = (capped + 1, rest) if w >= cap else (capped, rest + w)
            cap = rho * rest / (1 - capped * rho)
        mass = rest + capped * cap
    tooth, filled = rng.random(), 0
    for arm in order:
        p[arm] = plays * ((1 - g) * min(weights[arm], cap) / mass + g / arms)
        tooth -= p[arm]
        if tooth < 0 and filled < plays:
            other = int(rng.random() * (filled + 1))
            slate[filled] = slate[other]
            slate[other] = arm
            tooth, filled = tooth + 1, filled + 1
    return cap


@plain
def peel(beats, block):
    """An arm's block is the length of the longest chain of arms proven better."""
    moved = True
    while moved:
        moved = False
        for i in range(len(block)):
            for j in range(len(block)):
                if beats[i, j] and block[j] <= block[i]:
                    block[j], moved = block[i] + 1, True


@cache
def compiled_loop(policy, cascade):
    thompson = policy in ("mp-ts", "bc-mp-ts", "cascade-ts")
    ucb = policy in ("cucb", "cascade-ucb1")
    slow_budget = policy in ("cascade-kl-ucb", "dcm-kl-ucb")
    kl_ucb = policy == "kl-ucb" or slow_budget
    to_last_click = policy.startswith(("cascade", "dcm"))
    corrected, improved, exp3m = policy == "bc-mp-ts", policy == "imp-ts", policy == "exp3.m"
    greedy, explores = policy in ("greedy", "epsilon-greedy"), policy == "epsilon-greedy"
    uniform, oracle, toprank = policy == "uniform", policy == "oracle", policy == "toprank"
    softelim, softmax = policy == "softelim", policy == "softmax"
    pbm_ucb, pbm_ts, pbm_pie = policy == "pbm-ucb", policy == "pbm-ts", policy == "pbm-pie"

    @plain
    def play(means, rates, optimum, record_at, out, rng, slates, by_arm, tables):
        arms, plays, horizon = len(means), len(rates), record_at[-1]
        g = min(1.0, sqrt(arms * log(arms / plays) / ((e - 1) * plays * horizon)))
        ranked, slate, best, got, single, single_best = slates
        clicks, shows, exposure, scratch, weights, order, block = by_arm
        hits, misses, wins, beats, kept = tables
        regret, slot, cap, log_horizon = 0.0, 0, inf, log(horizon)
        for t in range(1, horizon + 1):
            best[:] = -inf
            log_t = log(t) if ucb or kl_ucb or pbm_ucb else 0.0
            if thompson:
                for i in range(arms):
                    offer(
                        slate, best, i, odds(clicks[i], max(shows[i] - clicks[i], 0), kept, i, rng)
                    )
            elif improved:
                for i in range(arms):
                    offer_with_ties(slate, best, i, kept[i, 2], rng)
                for place in range(plays - 1):
                    scratch[slate[place]] = t
                single_best[0] = -inf
                for i in range(arms):
                    if scratch[i] != t:
                        theta = odds(clicks[i], shows[i] - clicks[i], kept, i, rng)
                        offer(single, single_best, i, theta)
                slate[-1] = single[0]
            elif uniform or (explores and rng.random() < 0.1):
                for place in range(plays):
                    other = place + int(rng.random() * (arms - place))
                    order[place], order[other] = order[other], order[place]
                    slate[place] = order[place]
            elif ucb or kl_ucb or greedy or pbm_ucb:
                if slow_budget:
                    log_t = log_t + 3 * log(log_t) if t > 2 else 0.0
                root_log, cut, log_cut, log_rest = sqrt(log_t), 0.0, 0.0, 0.0
                for i in range(arms):
                    p = kept[i, 2]
                    if shows[i] == 0:
                        index = 1e3
                    elif kl_ucb:
                        if best[-1] != cut and 1e-3 < best[-1] < 1:
                            cut = best[-1]
                            log_cut, log_rest = log(cut - 1e-6), log(1 - cut + 1e-6)
                        distance = kept[i, 0] - p * log_cut - (1 - p) * log_rest
                        if p < cut - 1e-6 and shows[i] * distance > log_t:
                            continue  # its index cannot enter the slate
                        index = scratch[i] = kl_index(p, kept[i, 0], log_t / shows[i], scratch[i])
                    else:
                        index = p if greedy else p + root_log * kept[i, 0]
                    offer_with_ties(slate, best, i, index, rng)
            elif softelim or softmax:
                for i in range(arms if softelim else 0):
                    offer(slate, best, i, kept[i, 2])
                margin = best[-1]
                best[:] = -inf
                for i in range(arms):
                    if shows[i] == 0:
                        logit = 1e3
                    elif softelim:
                        logit = -2 * max(margin - kept[i, 2], 0) ** 2 * shows[i]
                    else:
                        logit = kept[i, 2] / 0.1
                    noise = rng.standard_exponential()
                    if logit + 1 / noise - 1 > best[-1]:  # which bounds -ln(noise) cheaply
                        offer(slate, best, i, logit - log(noise))
            elif exp3m:
                cap = exp3m_slate(slate, weights, scratch, order, g, rng)
            elif oracle:
                for place in range(plays):
                    slate[place] = ranked[place]
            elif pbm_ts:
                for i in range(arms):
                    offer(
                        slate, best, i, position_posterior(clicks[i], misses, rates, kept, i, rng)
                    )
            elif pbm_pie and t <= arms:
                for place in range(plays):
                    slate[place] = order[(t + place) % arms]
            elif pbm_pie:
                for i in range(arms):
                    offer_with_ties(slate, best, i, kept[i, 2], rng)
                q = kept[slate[-1], 2]
                if q <= 1 and rng.random() < 0.5:
                    for place in range(plays):
                        scratch[slate[place]] = t
                    rivals = 0
                    for i in range(arms):
                        if scratch[i] != t:
                            divergence, slope = 0.0, 0.0
                            for place in range(plays):
                                n, rate = hits[place, i] + misses[place, i], rates[place] * q
                                divergence += n * kl(hits[place, i] / n, rate)
                                slope += (n * rate - hits[place, i]) / max(1 - rate, 1e-15)
                            if divergence <= log_horizon or slope <= 0:
                                rivals += 1
                                if rng.random() * rivals < 1:
                                    slate[-1] = i
            elif toprank:
                for i in range(arms):
                    if 1 - block[i] > best[-1]:
                        offer(slate, best, i, rng.random() - block[i])

            reward, last, scanning = 0.0, plays, True
            for place in range(plays):
                mean = means[slate[place]]
                if cascade:
                    reward += (1 - reward) * rates[place] * mean
                    got[place] = scanning and rng.random() < mean
                    if got[place]:
                        scanning = rates[place] < 1 and rng.random() >= rates[place]
                else:
                    reward += rates[place] * mean
                    got[place] = rng.random() < rates[place] * mean
                if to_last_click and got[place]:
                    last = place + 1
            for place in range(last):
                arm = slate[place]
                clicks[arm] += got[place]
                shows[arm] += rates[place] if corrected else 1.0
                if pbm_ucb or pbm_pie:
                    exposure[arm] += rates[place]
                    kept[arm, 2] = clicks[arm] / exposure[arm]
                elif improved:
                    kept[arm, 2] = (1 + clicks[arm]) / (2 + shows[arm])
                elif ucb or kl_ucb or greedy or softelim or softmax:
                    kept[arm, 2] = clicks[arm] / shows[arm]
                if thompson or improved:
                    if got[place]:
                        kept[arm, 0] = 1 / sqrt(9 * clicks[arm] + 6)
                    kept[arm, 1] = 1 / sqrt(9 * max(shows[arm] - clicks[arm], 0) + 6)
                elif kl_ucb:
                    kept[arm, 0] = negative_entropy(kept[arm, 2])
                elif ucb:
                    kept[arm, 0] = sqrt(1.5 / shows[arm])
                elif pbm_ucb:
                    kept[arm, 0] = sqrt(shows[arm] / 2) / exposure[arm]
                if pbm_ts or pbm_pie:
                    hits[place, arm] += got[place]
                    misses[place, arm] += 1 - got[place]
                if pbm_ts:
                    place_tangent(clicks[arm], misses, rates, kept, arm)
                if exp3m and got[place] and weights[arm] < cap:
                    weights[arm] *= exp(plays * g / (arms * scratch[arm]))
                if toprank and got[place]:
                    scratch[arm] = t
            if exp3m and t % 64 == 0:
                heaviest = 0.0
                for w in weights:
                    heaviest = max(heaviest, w)
                for i in range(arms):
                    weights[i] /= heaviest
            if toprank:
                changed = False
                for i in slate:
                    for j in range(arms if scratch[i] == t else 0):
                        if scratch[j] != t and block[j] == block[i]:
                            wins[i, j] += 1
                            s, n = wins[i, j] - wins[j, i], wins[i, j] + wins[j, i]
                            if s > 0 and s * s >= 2 * n * log(3.43 * sqrt(n) * horizon):
                                beats[i, j] = changed = True
                if changed:
                    peel(beats, block)

            regret += optimum - reward
            if t == record_at[slot]:
                out[slot] = regret
                slot += 1

    @njit(nogil=True)
    def loop(means, rates, record_at, runs, rng):
        """`rates` are the positions' reach, or their stop probabilities in a cascade."""
        arms, plays = len(means), len(rates)
        ranked = np.argsort(-means)[:plays]
        paid = rates * means[ranked]
        optimum = 1 - np.prod(1 - paid) if cascade else paid.sum()
        slates = ranked, ranked.copy(), paid.copy(), paid.copy(), ranked[:1].copy(), np.zeros(1)
        out, pairs = np.empty((runs, len(record_at))), arms if toprank else 0
        for run in range(runs):
            zeros = np.zeros((4, arms))
            order = np.argsort(rng.random(arms)) if exp3m or pbm_pie else np.arange(arms)
            by_arm = zeros[0], zeros[1], zeros[2], zeros[3], np.ones(arms), order, order * 0
            counts, wins = np.zeros((2, plays, arms)), np.zeros((pairs, pairs))
            # For each arm: the constants of its sampler or index, or (the last) its estimate.
            kept = np.full((arms, 3), 6**-0.5)
            kept[:, 2] = 0.5 if improved else 0.0
            if pbm_ts:
                kept[:, 1] = 0.0
            tables = counts[0], counts[1], wins, wins > 0, kept
            play(means, rates, optimum, record_at, out[run], rng, slates, by_arm, tables)
        return out

    return loop


def simulate(env, policy, record_at, runs, seed=0):
    """Regret by run and recorded round, for the policy with this label and default parameters."""
    cascade = hasattr(env, "stop")
    rates = env.stop * np.ones(env.plays) if cascade else np.array(env.discounts.rates)
    loop = compiled_loop(policy, cascade)
    return loop(np.array(env.means), rates, np.array(record_at), runs, np.random.default_rng(seed))
