import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("JAX_ENABLE_COMPILATION_CACHE", "false")  # or it would fill the home folder


@pytest.fixture
def python():
    """Starts `code` in a new interpreter on the CPU. No process outlives the test."""
    started = []

    def start(code, *arguments, **environment):
        process = subprocess.Popen(
            [sys.executable, "-c", code, *map(str, arguments)],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"JAX_PLATFORMS": "cpu"} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


class Heard(logging.Handler):
    """Collects the arguments of the package's log messages that start with `word`."""

    def __init__(self, word):
        super().__init__()
        self.word, self.found = word, []

    def emit(self, record):
        if record.msg.startswith(self.word):
            self.found.append(record.args)


def listening(word):
    logger, handler = logging.getLogger("bandit_jax"), Heard(word)
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    yield handler.found
    logger.removeHandler(handler)


@pytest.fixture
def compiles():
    """Grows by one entry for each program that is compiled."""
    yield from listening("compiling")


@pytest.fixture
def simulated():
    """Grows by the first run, the last run and the name of each stretch that is simulated."""
    yield from listening("simulating")
