"""Test and time the package on a GPU, in one short job: python -m experiments.gpu.job

Each measurement has a process of its own. They compile side by side, and then take turns on the
card. Whatever has not finished by the limit is reported as such.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bandit_jax._support.limits import usable_cores
from experiments.gpu.timings import TIMINGS

TESTS = (
    ["tests/gpu/test_device.py"],
    ["tests/gpu/test_fusing.py", "tests/random/test_bits.py"],
    ["tests/gpu/test_references.py", "-k", "meets and discounted"],
    ["tests/gpu/test_references.py", "-k", "meets and scenario-1"],
    ["tests/multiplay/test_policies.py", "-k", "test_reference_regret and scenario-2"],
    ["tests/engine/test_rollout.py"],
)
# The processes share the card, so none may reserve its memory.
ENVIRONMENT = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "MPLBACKEND": "Agg"}


def run(arguments, deadline):
    """Whether Python succeeded with these arguments, and what it printed."""
    try:
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=Path(__file__).parents[2],
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
            timeout=max(deadline - time.monotonic(), 0.01),
        )
    except subprocess.TimeoutExpired:
        return False, "out of time"
    return (True, done.stdout) if done.returncode == 0 else (False, done.stdout + done.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on any device, at a tiny size")
    parser.add_argument("--seconds", type=float, default=450, help="the limit for the whole job")
    parser.add_argument("--only", nargs="+", choices=["tests", *TIMINGS], help="these parts alone")
    given = parser.parse_args()
    began, wanted = time.monotonic(), given.only or ["tests", *TIMINGS]

    probe = "import jax; d = jax.devices()[0]; print(d.platform, d.device_kind, jax.__version__)"
    found, device = run(["-c", probe], began + given.seconds)
    if not (found and (given.rehearse or device.startswith("gpu"))):
        sys.exit(f"JAX must see a GPU, but gave: {device}")
    print("A rehearsal, whose times mean nothing:" if given.rehearse else "Device and JAX:", device)

    failures = []

    def run_all(jobs, share, show):
        with ThreadPoolExecutor(min(usable_cores(), 12)) as pool:
            results = pool.map(lambda job: run(job, began + share * given.seconds), jobs.values())
            for name, (passed, output) in zip(jobs, results, strict=True):
                print(show(name, output) if passed else f"| {name} | **failed** | |", flush=True)
                if not passed:
                    failures.append(f"\n{name}:\n{output[-3000:]}")

    print("| case | result | target |\n|---|---|---|")
    tests = {" ".join(each): ["-m", "pytest", "-q", *each] for each in TESTS if "tests" in wanted}
    run_all(tests, 0.45, lambda name, output: f"| {name} | {output.splitlines()[-1]} | |")
    with tempfile.NamedTemporaryFile() as lock:
        size = "tiny" if given.rehearse else "full"
        timings = {
            name: ["-m", "experiments.gpu.timings", name, size, lock.name]
            for name in TIMINGS
            if name in wanted
        }
        run_all(timings, 1, lambda _, output: output.strip())
    print(f"\nThe job took {time.monotonic() - began:.0f} s.")
    sys.exit("".join(failures) or 0)


if __name__ == "__main__":
    main()
