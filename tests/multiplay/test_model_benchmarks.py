"""The benchmark's numba loop is a second independent simulator, and must time the same rule."""

import pytest

from experiments.benchmarks import models, numba_models
from tests.multiplay.cases import assert_agrees, run

ROWS = {
    f"{policy.label}, {name}": (env, policy)
    for name, (env, policies) in models.CASES.items()
    for policy in policies
}


@pytest.mark.slow
@pytest.mark.parametrize("row", ROWS)
def test_the_numba_loop_agrees(row):
    rounds = [50, 250, 1200]
    curves = numba_models.simulate(*ROWS[row], rounds, 512)
    data = run(*ROWS[row], rounds[-1], 512, record_at=rounds)
    assert_agrees(data, curves.mean(0), curves.std(0, ddof=1) / 512**0.5)
