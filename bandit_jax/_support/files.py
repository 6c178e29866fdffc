"""Writing files so that a crash or a full disk never leaves half of one."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` once it has been written whole."""
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_format(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise ValueError(
            f"{path} has format version {found}, but this bandit_jax reads up to {newest}: upgrade"
        )
