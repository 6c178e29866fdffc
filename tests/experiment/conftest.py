import pytest

from bandit_jax._engine import execution, programs


@pytest.fixture
def compiles(monkeypatch):
    """Grows by one entry for each program that is compiled."""
    calls, original = [], programs.compile_program
    monkeypatch.setattr(programs, "compile_program", lambda *a: calls.append(1) or original(*a))
    return calls


@pytest.fixture
def simulated(monkeypatch):
    """Grows by the name of each task that is planned."""
    names, original = [], execution.plan

    def plan(tasks, *rest):
        names.extend(task.name for task in tasks)
        return original(tasks, *rest)

    monkeypatch.setattr(execution, "plan", plan)
    return names
