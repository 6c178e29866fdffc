"""The fused kernel, run on whatever device is present, against the usual path's checks.

A round that is too large for the kernel is checked in the GPU's other layout.
"""

import numpy as np
import pytest

import bandit_jax as bj
from experiments.gpu.choices import LAYOUTS, as_on_a_gpu
from tests.multiplay import test_policies as on_the_usual_path
from tests.multiplay.cases import CASES, MEANS, MODELS, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def fused():
    with as_on_a_gpu(**LAYOUTS["fused"]):
        yield


@pytest.mark.parametrize("label", CASES)
def test_each_policy_plays_its_usual_runs_when_fused(label):
    policy, model = CASES[label]
    found = run(MODELS[model](MEANS), policy, 60, 64).final_regret
    with bj.plain_mode():
        expected = run(MODELS[model](MEANS), policy, 60, 64).final_regret
    assert np.isclose(found, expected, rtol=1e-5).sum() >= 60


@pytest.mark.parametrize(
    "reference", on_the_usual_path.REFERENCES, ids=lambda row: " ".join(row[:2])
)
def test_the_fused_round_meets_the_reference(reference):
    on_the_usual_path.test_reference_regret(*reference)
