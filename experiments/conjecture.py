"""Does BC-MP-TS grow like the Lai-Robbins bound, or like the position-based one?

Komiyama et al. conjecture the first.
The slope is the regret added over each tenfold of rounds, divided by ln 10.
"""

import numpy as np
import pandas as pd

import bandit_jax as bj
from experiments.instances import DISCOUNTED
from experiments.script import keep, options, plot_with_conjecture, powers_of_ten, show

size = options(__doc__, horizon=(1_000_000, 10_000_000), runs=(256, 1024))
result = bj.simulate(DISCOUNTED, bj.BCMPTS(), horizon=size.horizon, runs=size.runs, keep_runs=True)
conjectured = bj.theory.multiplay_constant(DISCOUNTED.means, DISCOUNTED.plays)

ends = powers_of_ten(10, size.horizon)
slopes = np.diff(result.data.regret.sel(round=ends)[0]) / np.diff(np.log(ends))
table = pd.DataFrame(
    {"slope": slopes.mean(0), "stderr": slopes.std(0, ddof=1) / size.runs**0.5},
    index=pd.Index(ends[1:], name="up to round"),
)
table["Lai-Robbins"], table["position-based"] = conjectured, DISCOUNTED.bound().constant
show("Regret added for each unit of ln t", table)

plot_with_conjecture(result, conjectured)
keep("conjecture", size.out, result)
