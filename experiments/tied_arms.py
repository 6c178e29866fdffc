"""Tied marginal arms (Komiyama et al., A.1, case 3), where MP-TS is not proved to be optimal.

The bound concerns growth, so the tables give the regret added over each tenfold of rounds. Tied
marginal arms swap places for ever, so their rounds cannot be skipped: past a million rounds they
get only `--tied` runs, which take most of the time.
"""

import bandit_jax as bj
from experiments.script import keep, options, show
from experiments.slopes import curve_rounds, slopes_by_decade

size = options(__doc__, horizon=(10_000, 2 * 10**9), runs=(1000, 2000), tied=(32, 32))
instances = {
    "1": [0.7, 0.6, 0.5, 0.4, 0.3],
    "2": [0.7, 0.6, 0.6, 0.4, 0.3],
    "3": [0.6, 0.6, 0.6, 0.4, 0.3],
}
for means in instances.values():
    print(means, bj.theory.classify_arms(means, plays=2))

early = min(size.horizon, 10**6)
result = bj.sweep(
    lambda marginal: bj.MultiPlay(marginal, plays=2),
    [bj.MPTS(), bj.KLUCB()],
    grid={"marginal": instances},
    horizon=early,
    runs=size.runs,
    record_at=[*curve_rounds(early), early // 10],
)
ends = result.data[["regret_mean", "bound"]].sel(round=[early // 10, early])
growth = ends.diff("round").squeeze("round", drop=True)
table = result.summary().assign(slope_to_bound=(growth.regret_mean / growth.bound).to_series())
show("By the number of marginal arms", table)
result.plot("curve")
keep("tied-arms", size.out, result)

for marginal, means in instances.items():
    env, runs = bj.MultiPlay(means, plays=2), size.runs if marginal == "1" else size.tied
    rounds = curve_rounds(size.horizon)
    long = bj.simulate(
        env, bj.MPTS(), horizon=size.horizon, runs=runs, record_at=rounds, keep_runs=True
    )
    table = slopes_by_decade(long).assign(bound=env.bound().constant)
    show(f"MP-TS's regret for each unit of ln t: {marginal} marginal, {runs:,} runs", table)
    long.save(size.out / f"tied-arms-{marginal}.nc")
