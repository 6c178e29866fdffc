import pytest

from bandit_jax.multiplay.skipping import coverage


@pytest.fixture
def any_horizon(monkeypatch):
    monkeypatch.setattr(coverage, "SHORTEST_HORIZON", 1)


@pytest.fixture
def forced(any_horizon, monkeypatch):
    """No run ever counts as loud, so each one leaps from its first round."""
    monkeypatch.setattr(coverage, "LOUDNESS", (2.0, 2.0))
