"""Does BC-MP-TS grow like the Lai-Robbins bound, or like the position-based one?

Komiyama et al. conjecture the first.
The slope is the regret added over each tenfold of rounds, divided by ln 10.
"""

import bandit_jax as bj
from experiments.instances import DISCOUNTED
from experiments.script import keep, options, plot_with_conjecture, show
from experiments.slopes import curve_rounds, slopes_by_decade

size = options(__doc__, horizon=(10**8, 2 * 10**9), runs=(512, 16_384))
result = bj.simulate(
    DISCOUNTED,
    bj.BCMPTS(),
    horizon=size.horizon,
    runs=size.runs,
    record_at=curve_rounds(size.horizon),
    keep_runs=True,
)
conjectured = bj.theory.multiplay_constant(DISCOUNTED.means, DISCOUNTED.plays)

table = slopes_by_decade(result)
table["Lai-Robbins"], table["position-based"] = conjectured, DISCOUNTED.bound().constant
show("Regret added for each unit of ln t", table)

plot_with_conjecture(result, conjectured)
keep("conjecture", size.out, result)
