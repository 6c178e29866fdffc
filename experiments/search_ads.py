"""Figure 3 of Komiyama et al.: scenario 3, on a stand-in for its unpublished click rates.

Each run shows 3 ads for one search query. The paper has 80 real queries, with 50 to 105 ads each,
whose average click rates run from 1.15% to 6.86%. The stand-in is generated, and shares only those
ranges. For your own queries, call `regret_by_query` with a list of click rates for each.
"""

from itertools import groupby

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bandit_jax as bj
from experiments.script import keep, options, powers_of_ten, show

POLICIES = [bj.MPTS(), bj.IMPTS(), bj.IMPKLUCB()]


def stand_in(queries, sizes):
    """Click rates for each query: log-normal about its average, with one of `sizes` numbers of ads.

    Each number of ads compiles anew, which is why there are few.
    """
    rng = np.random.default_rng(0)
    ads = np.resize(np.linspace(50, 105, sizes).round().astype(int), queries)
    averages = rng.permutation(np.geomspace(0.0115, 0.0686, queries))
    shares = [rng.lognormal(0, 0.5, count) for count in ads]
    return [average * share / share.mean() for average, share in zip(averages, shares, strict=True)]


def regret_by_query(rates, horizon, runs):
    """The mean regret over queries, and its standard error, as tables by round and policy.

    Queries with the same number of ads run together, with their share of the runs.
    """
    mean, variance = 0, 0
    for seed, (_, alike) in enumerate(groupby(sorted(rates, key=len), len)):
        models = [bj.MultiPlay(means, plays=3) for means in alike]
        share = len(models) / len(rates)
        size = {"horizon": horizon, "runs": max(round(share * runs), 2), "seed": seed}
        data = bj.simulate(bj.RandomInstances(models), POLICIES, **size).data
        mean += share * data.regret_mean.T.to_pandas()
        variance += (share * data.regret_stderr.T.to_pandas()) ** 2
    return mean, variance**0.5


def main():
    size = options(__doc__, horizon=(50_000, 1_000_000), runs=(128, 1000), sizes=(2, 5))
    mean, stderr = regret_by_query(stand_in(80, size.sizes), size.horizon, size.runs)
    table = pd.concat({"regret": mean, "stderr": stderr}, axis=1)
    show("Scenario 3, on a stand-in", table.loc[powers_of_ten(100, size.horizon)])
    table.to_csv(size.out / "search-ads.csv")

    _, ax = plt.subplots(figsize=(7, 4.2), layout="constrained")
    for label, curve in mean.items():
        ax.plot(curve, label=label)
        ax.fill_between(curve.index, *(curve + z * stderr[label] for z in (-1.96, 1.96)), alpha=0.2)
    title = "Scenario 3, on generated click rates: a stand-in for the paper's"
    ax.set(xscale="log", xlabel="round", ylabel="regret", title=title)
    ax.legend(frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    keep("search-ads", size.out)


if __name__ == "__main__":
    main()
