"""The package's exact optimisers as numba loops, which allocate nothing in a round."""

from functools import cache

import numpy as np
from numba import njit

from experiments.benchmarks.numba_multiplay import offer

TAKEN = -1e30  # finite, so that all of fastmath applies
fast = njit(fastmath=True, error_model="numpy", _nrt=False)


@njit
def room(arms, plays):
    """Two numbers for each arm; each position's candidates and their scores; a slate in hand."""
    candidates, scores = np.zeros((plays, plays), np.int64), np.zeros((plays, plays))
    return np.zeros(arms), np.zeros(arms), candidates, scores, np.zeros(plays, np.int64)


@fast
def by_arm(theta, table, slate, room):
    """Add the arm that gains most, and keep the slate in order of θ / (1 - c)."""
    gain, ratio = room[0], room[1]
    for i in range(len(theta)):
        gain[i], ratio[i] = theta[i], theta[i] / max(1 - table[0, i], 1e-30)
    for filled in range(len(slate)):
        arm, added = 0, gain[0]
        for i in range(1, len(theta)):
            if gain[i] > added:
                arm, added = i, gain[i]
        place, onward, its_ratio = filled, table[0, arm], ratio[arm]
        while place and ratio[slate[place - 1]] < its_ratio:
            slate[place] = slate[place - 1]
            place -= 1
        slate[place] = arm
        if filled + 1 < len(slate):
            for i in range(len(theta)):
                above = ratio[i] > its_ratio
                gain[i] = gain[i] - (1 - table[0, i]) * added if above else onward * gain[i]
            for place in range(filled + 1):
                gain[slate[place]] = TAKEN


@fast
def fill_first(free, table, worth, record, slate, room):
    trial, score = room[4], TAKEN
    for i in range(len(free)):
        rival = free[i] + table[0, i] * worth
        score = rival if rival > score else score
    if score > record:  # rarely, so the arm is looked for only now
        best = TAKEN
        for i in range(len(free)):
            if free[i] + table[0, i] * worth > best:
                trial[0], best = i, free[i] + table[0, i] * worth
        for place in range(len(slate)):
            slate[place] = trial[place]
    return max(score, record)


@cache
def fill(place):
    """Tries the `place` + 1 best free arms at `place`. Gives the best reward so far."""
    if place == 0:
        return fill_first
    fill_above = fill(place - 1)

    @fast
    def fill_place(free, table, worth, record, slate, room):
        arms, scores, trial = room[2][place, : place + 1], room[3][place, : place + 1], room[4]
        scores[:] = TAKEN / 2
        row = min(place, len(table) - 1)  # below the last position, the worth is 0
        for i in range(len(free)):
            offer(arms, scores, i, free[i] + table[row, i] * worth)
        for rank in range(place + 1):
            arm = trial[place] = arms[rank]
            theta, free[arm] = free[arm], TAKEN
            record = fill_above(free, table, scores[rank], record, slate, room)
            free[arm] = theta
        return record

    return fill_place


@cache
def search(plays):
    """The search over L! slates, from the last position upwards."""
    fill_last = fill(plays - 1)

    @fast
    def choose(theta, table, slate, room):
        fill_last(theta, table, 0.0, -1.0, slate, room)

    return choose
