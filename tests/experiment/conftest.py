import logging

import pytest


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
