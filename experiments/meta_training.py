"""Train a neural policy on random instances with optax, and compare it with MP-TS on fresh ones.

The policy is told the horizon, and is trained for this family of instances. MP-TS has neither help.
"""

import jax
import matplotlib.pyplot as plt
import optax

import bandit_jax as bj
from experiments.neural_policy import NeuralPolicy
from experiments.script import keep, options, show

size = options(__doc__, horizon=(100, 500), steps=(150, 2000), runs=(256, 2048))
family = bj.RandomInstances(lambda key: bj.MultiPlay(jax.random.uniform(key, (5,)), plays=2))
optimizer = optax.adam(optax.cosine_decay_schedule(0.02, size.steps))


@jax.jit
def train(policy, state, key):
    regret, gradient = jax.value_and_grad(
        lambda p: bj.expected_regret(family, p, key, horizon=size.horizon, runs=size.runs)
    )(policy)
    updates, state = optimizer.update(gradient, state)
    return optax.apply_updates(policy, updates), state, regret


first_key, training_key = jax.random.split(jax.random.key(1))
policy = NeuralPolicy.random(first_key)
state, curve = optimizer.init(policy), []
for key in jax.random.split(training_key, size.steps):
    policy, state, regret = train(policy, state, key)
    curve.append(float(regret))

policies = {"neural": policy, "mp-ts": bj.MPTS()}
result = bj.simulate(family, policies, horizon=size.horizon, runs=16 * size.runs)
show(f"{policy.size:,} weights, on fresh instances", result.summary()[["regret", "stderr"]])
print(result.compare("neural", "mp-ts"))

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
left.plot(curve, color="#0072B2")
left.set(xlabel="step", ylabel="regret on that step's runs", yscale="log")
result.plot(ax=right, logx=False)
keep("meta-training", size.out, result)
