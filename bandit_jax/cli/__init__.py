"""The `bandit-jax` command."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from typing import Any, NoReturn

from bandit_jax.cli.arguments import make_parser

_INTERRUPTED = 130
_SECONDS_TO_TIDY_UP = 1.0


def _execute(argv: Sequence[str] | None) -> int:
    args = make_parser().parse_args(argv)
    try:
        from bandit_jax.cli import commands  # after parsing, so that --help is instant

        getattr(commands, args.command)(args)
    except KeyboardInterrupt:
        print("bandit-jax: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except (ValueError, TypeError, LookupError, OSError, MemoryError, RuntimeError) as error:
        print("bandit-jax: error:", *str(error).split(), file=sys.stderr)
        return 1
    return 0


def _leave_at_once() -> NoReturn:
    """A normal exit would wait for the compiler's threads, which cannot be stopped."""
    os._exit(_INTERRUPTED)


def _on_interrupt(*_: Any) -> NoReturn:
    # An import or a garbage collector's callback can swallow the exception.
    threading.Timer(_SECONDS_TO_TIDY_UP, _leave_at_once).start()
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status. With no `argv`, Ctrl-C ends the process."""
    if argv is not None:
        return _execute(argv)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _on_interrupt)
    if (status := _execute(None)) == _INTERRUPTED:
        _leave_at_once()
    return status
