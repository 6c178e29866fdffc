"""The files that a command leaves behind."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import bandit_jax as bj
from bandit_jax._support.files import replacing

_DOTS_PER_INCH = 150


def require_writable(folder: Path, name: str) -> None:
    """Fail now, and not after the simulation."""
    if not name or Path(name).name != name:
        raise ValueError(f"--name is {name!r}, but must be a file name with no folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.NamedTemporaryFile(dir=folder, prefix=name).close()
    except OSError as error:
        raise OSError(f"cannot write in the folder {folder}: {error.strerror}") from error


def _holds(path: Path, result: "bj.Result") -> bool:
    try:
        return bj.load(path).data.identical(result.data)
    except (OSError, ValueError):
        return False


def save_result(result: "bj.Result", folder: Path, name: str) -> Path:
    """Save as NAME.nc, or NAME-2.nc and so on if that would replace anything different."""
    for count in itertools.count(1):
        path = folder / (f"{name}.nc" if count == 1 else f"{name}-{count}.nc")
        if _holds(path, result):
            break
        if any(path.with_suffix(suffix).exists() for suffix in (".png", ".csv")):
            continue
        try:
            path.touch(exist_ok=False)  # claims the name against a command running beside this one
        except FileExistsError:
            continue
        try:
            result.save(path)
        except BaseException:
            path.unlink()
            raise
        break
    return path


def save_plot(result: "bj.Result", path: Path, kind: str | None = None, **options: Any) -> None:
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    figure = np.ravel(result.plot(kind, **options))[0].figure
    try:
        with replacing(path) as temporary:
            figure.savefig(temporary, format=path.suffix[1:] or "png", dpi=_DOTS_PER_INCH)
    finally:
        plt.close(figure)
