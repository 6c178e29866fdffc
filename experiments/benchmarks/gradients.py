"""What a gradient costs, against the value that it is the gradient of."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax

import bandit_jax as bj
from experiments.benchmarks.timing import heading, ours, row, warm
from experiments.instances import DISCOUNTED
from experiments.neural_policy import NeuralPolicy

KEY = jax.random.key(0)
HIDDEN = [(), (20,), (32, 32), (96, 96)]


def against_its_value(name, policy, horizon, runs, target):
    value = partial(bj.expected_regret, DISCOUNTED, key=KEY, horizon=horizon, runs=runs)
    forward, backward = (
        warm(lambda f=f: jax.block_until_ready(f(policy))) / horizon / runs
        for f in (jax.jit(value), jax.jit(jax.grad(value)))
    )
    row(f"{name}, `grad(expected_regret)`", backward, forward, target, "its value")


def gradients(horizon=2000, runs=2048, longest=100_000):
    heading("Gradients, on the discounted instance: a round of a run")
    for policy in (bj.SoftElim(), bj.BCMPTS()):
        plain = ours(DISCOUNTED, policy, horizon, runs) / horizon
        gradient = partial(bj.regret_gradient, DISCOUNTED, policy, horizon=horizon, runs=runs)
        scored = warm(partial(gradient, method="score")) / horizon / runs
        row(f"{policy.label}, `regret_gradient` by the score", scored, plain, 1 / 4, "simulate")
        name = f"{policy.label}, `regret_gradient` with its pilot, by {gradient().method}"
        row(name, warm(gradient) / horizon / runs, plain, None, "simulate")
    against_its_value("bc-mp-ts", bj.BCMPTS(), horizon, runs, 1 / 4)
    for hidden in HIDDEN:
        policy = NeuralPolicy.random(KEY, hidden)
        against_its_value(f"{policy.size:,} weights", policy, horizon // 10, runs // 4, 1 / 8)

    code = f"from {__name__} import peak_memory; peak_memory({longest}, {runs // 16})"
    peak = float(subprocess.check_output([sys.executable, "-c", code]))
    name = f"{policy.size:,} weights, {longest:,} rounds, {runs // 16} runs: the process's peak"
    print(f"| {name} | {peak:.2f} GB | | | 2 GB{' **missed**' * (peak > 2)} |", flush=True)


def peak_memory(horizon, runs):
    value = partial(bj.expected_regret, DISCOUNTED, key=KEY, horizon=horizon, runs=runs)
    jax.block_until_ready(jax.jit(jax.grad(value))(NeuralPolicy.random(KEY, HIDDEN[-1])))
    # getrusage would count the parent's peak too.
    print(int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9)
