"""Generate a click log, fit the position-based model to it, and compare policies on the fit."""

import numpy as np
import pandas as pd

import bandit_jax as bj
from experiments.script import keep, options, show

size = options(__doc__, horizon=(10_000, 100_000), runs=(256, 2000))
rng = np.random.default_rng(0)
means, examination = rng.uniform(0.02, 0.3, 10), np.array([1.0, 0.55, 0.65, 0.3])
item, position = rng.integers(10, size=200_000), rng.integers(4, size=200_000)
clicks = rng.binomial(1, means[item] * examination[position])

fit = bj.fit_position_based(pd.DataFrame({"item": item, "position": position, "clicks": clicks}))
print(fit)
show("Click rates", fit.items.assign(true=means))

policies = [bj.BCMPTS(), bj.MPTS(), bj.PBMTS(), bj.PBMUCB(), bj.PBMPIE(), bj.TopRank()]
result = bj.simulate(fit.env, policies, horizon=size.horizon, runs=size.runs)
show("Final regret on the fitted model", result.summary())
result.plot()
keep("fitted-log", size.out, result)
