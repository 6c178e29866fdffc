"""How the regret of BC-MP-TS, and the position-based bound, change with the discount."""

import jax
import matplotlib.pyplot as plt
import pandas as pd

import bandit_jax as bj
from experiments.instances import spaced
from experiments.script import keep, options, show

size = options(__doc__, horizon=(1000, 10_000), runs=(8192, 32_768))
discounts = [0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]


@jax.jit
@jax.value_and_grad
def bound(discount):
    return bj.asymptotic_bound(spaced(discount=discount), size.horizon)


def sensitivity(discount):
    found = bj.regret_gradient(
        spaced(discount=discount),
        bj.BCMPTS(),
        horizon=size.horizon,
        runs=size.runs,
        wrt="env",
        parameters=["discount"],
    )
    return found.value, found.gradient.discount, found.stderr.discount, *map(float, bound(discount))


table = pd.DataFrame(
    map(sensitivity, discounts),
    index=pd.Index(discounts, name="discount"),
    columns=["regret", "slope", "slope's stderr", "bound", "bound's slope"],
)
show(f"At {size.horizon:,} rounds", table)

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
left.plot(table.regret, "o-", color="#0072B2", label="bc-mp-ts")
left.plot(table.bound, "x--", color="black", label="position-based bound, asymptotic")
left.set(xlabel="discount", ylabel="final regret")
right.errorbar(discounts, table.slope, 1.96 * table["slope's stderr"], fmt="o-", color="#0072B2")
right.plot(table["bound's slope"], "x--", color="black")
right.set(xlabel="discount", ylabel="derivative, with 95% interval")
left.figure.legend(loc="outside upper center", ncols=2, frameon=False)
keep("discount-sensitivity", size.out)
