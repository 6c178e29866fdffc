"""Print the benchmark as a Markdown table: python -m experiments.benchmarks [GROUP ...]

Each group runs in a new process, pinned to its cores before JAX starts. Pinning needs Linux.
"""

import argparse
import importlib
import os
import subprocess
import sys

# Each group's module and number of cores.
GROUPS = {
    **dict.fromkeys(("thompson", "others", "sizes"), ("policies", 1)),
    "infinite": ("infinite", 1),
    "discounts": ("arm_discounts", 1),
    "skipping": ("skipping", 1),
    "models": ("models", 1),
    **dict.fromkeys(("tuned", "avx2"), ("policies", 1)),
    "waiting": ("engine", 2),
    "features": ("engine", 1),
    "gradients": ("gradients", 1),
    "calls": ("interfaces", 1),
    "cores": ("interfaces", 2),
    "sweep": ("interfaces", 2),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}")
parser.add_argument("--in-process", help=argparse.SUPPRESS)
parser.add_argument("--cores", type=int, default=0, help=argparse.SUPPRESS)
arguments = parser.parse_args()

if name := arguments.in_process:
    if arguments.cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
        os.environ["JAX_PLATFORMS"] = "cpu"
    if name == "avx2":
        os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX2"
    module = GROUPS.get(name, ("interfaces",))[0]
    getattr(importlib.import_module(f"experiments.benchmarks.{module}"), name)()
else:
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()!r}")
    print("| case | bandit_jax | against | ratio | target |\n|---|---|---|---|---|", flush=True)
    for name in arguments.groups or GROUPS:
        child = ["-m", __package__, "--in-process", name, "--cores", str(GROUPS[name][1])]
        subprocess.run([sys.executable, *child], check=True)
