"""Print what the compiler makes of each program, with no GPU: python -m experiments.gpu.report"""

import argparse

import jax

from experiments.gpu import counting
from experiments.gpu.cards import CARDS, hardware
from experiments.gpu.cases import every_case

COLUMNS = (
    *("program", "card", "layout", "launches a step", "bytes a lane and step", "host waits"),
    *("steps a visit", "lanes", "memory, MB", "CPU seconds to compile"),
)


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the programs whose names hold one of these")
    parser.add_argument("--cards", nargs="+", choices=CARDS, default=list(CARDS))
    parser.add_argument("--runs", type=int, default=counting.RUNS)
    parser.add_argument("--rollout", action="store_true", help="count jit(vmap(rollout)) instead")
    given = parser.parse_args()
    count = counting.through_rollout if given.rollout else counting.through_simulate

    print(f"Compiler counts from JAX {jax.__version__}, for {given.runs:,} runs. Nothing is run.\n")
    show(*COLUMNS)
    show(*["---"] * len(COLUMNS))
    for name, case in every_case().items():
        if given.names and not any(part in name for part in given.names):
            continue
        for card in given.cards:
            found = count(case(), hardware(card), given.runs)
            show(
                *(name, card, "fused" if found.is_fused else "arrays", f"{found.launches:.1f}"),
                *(f"{found.bytes:,.0f}", found.waits, f"{found.steps:,}", f"{found.lanes:,}"),
                *(f"{found.memory / 1e6:,.0f}", f"{found.compile_seconds:.0f}"),
            )


if __name__ == "__main__":
    main()
