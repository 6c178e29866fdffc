"""Writing files so that a crash, a power cut or a full disk never leaves half of one."""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _flush_folder(folder: Path) -> None:
    try:
        _flush(folder, os.O_RDONLY)
    except OSError as error:
        # Windows cannot open a folder, and some network file systems cannot flush one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
            raise


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` once it is whole and on the disk."""
    path = Path(path).expanduser().resolve()  # a link stays, and its target is replaced
    if path.exists() and not path.is_file():
        raise OSError(f"cannot write {path}: it is a folder or a device, not a file")
    made = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        _flush(temporary, os.O_WRONLY)
        with contextlib.suppress(OSError):  # no earlier file, or a file system without modes
            shutil.copymode(path, temporary)
        temporary.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, temporary, str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with contextlib.suppress(OSError):  # the error that brought us here matters more
            temporary.unlink()
    for entry in (path, *made):
        _flush_folder(entry.parent)


def check_format(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise ValueError(
            f"{path} has format version {found}, but this bandit_jax reads up to {newest}: upgrade"
        )
