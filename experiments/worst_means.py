"""Find the click rates on which BC-MP-TS has the most regret, by gradient ascent.

Regret has many peaks, so the ascent is made from several starts, side by side.
"""

import jax
import matplotlib.pyplot as plt
import numpy as np
import optax
import pandas as pd

import bandit_jax as bj
from experiments.script import keep, options, show

size = options(__doc__, horizon=(200, 2000), steps=(80, 400), runs=(512, 8192))
STARTS, ARMS = 3, 5
optimizer = optax.adam(optax.cosine_decay_schedule(0.1, size.steps))


def problem(means):
    return bj.MultiPlay(means, plays=2, discount=0.7)


def regret(logits, key):
    env = problem(jax.nn.sigmoid(logits))
    return bj.expected_regret(env, bj.BCMPTS(), key, horizon=size.horizon, runs=size.runs)


@jax.jit
def ascend(logits, state, key):
    regrets, gradient = jax.vmap(jax.value_and_grad(regret), (0, None))(logits, key)
    updates, state = optimizer.update(-gradient, state)
    return optax.apply_updates(logits, updates), state, regrets


first_key, ascent_key = jax.random.split(jax.random.key(1))
logits = first = jax.random.normal(first_key, (STARTS, ARMS))
state, curves = optimizer.init(logits), []
for key in jax.random.split(ascent_key, size.steps):
    logits, state, regrets = ascend(logits, state, key)
    curves.append(regrets)

found = {
    f"start {number}, {when}": np.sort(jax.nn.sigmoid(point[number]))[::-1]
    for number in range(STARTS)
    for when, point in (("before", first), ("after", logits))
}
result = bj.sweep(
    problem, bj.BCMPTS(), grid={"means": found}, horizon=size.horizon, runs=16 * size.runs
)
table = pd.DataFrame(found, index=[f"mean {arm + 1}" for arm in range(ARMS)]).T.round(3)
table[["regret", "stderr"]] = result.summary()[["regret", "stderr"]].to_numpy()
show(f"At {size.horizon:,} rounds, on fresh runs", table)

_, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
ax.plot(curves, label=[f"start {number}" for number in range(STARTS)])
ax.set(xlabel="step", ylabel="regret of bc-mp-ts on that step's runs")
ax.legend(frameon=False)
keep("worst-means", size.out, result)
