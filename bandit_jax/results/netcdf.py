"""A result's file: NetCDF-4, and after it a digest of every byte, which other readers skip."""

from __future__ import annotations

import hashlib
import io
import numbers
import os
from pathlib import Path
from typing import TYPE_CHECKING

from bandit_jax._support.files import check_format, replacing

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 2
_SEAL = b"\nbandit_jax sha256 "
_SEAL_SIZE = len(_SEAL) + 64


def _seal(body: bytes | memoryview) -> bytes:
    return _SEAL + hashlib.sha256(body).hexdigest().encode()


def _is_bare(content: bytes) -> bool:
    """Whether the file ends where HDF5's superblock says, as format 1 files and xarray's do.

    A sealed file is longer than that, so it cannot pass for a bare one when its seal is lost.
    """
    start = 40 if content[8:9] == b"\0" else 28  # of the end-of-file address, by version
    return len(content) == int.from_bytes(content[start : start + 8], "little")


def write_dataset(data: xarray.Dataset, path: str | os.PathLike[str]) -> None:
    # These checksums serve readers that do not know the seal.
    checksums = {
        name: {"fletcher32": True}
        for name, values in data.data_vars.items()
        if values.ndim and values.size and values.dtype.kind == "f"
    }
    # HDF5 can crash on a full disk, so it writes to memory.
    body = data.assign_attrs(format_version=FORMAT_VERSION).to_netcdf(
        engine="h5netcdf", encoding=checksums
    )
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines([body, _seal(body)])


def read_dataset(path: Path) -> xarray.Dataset:
    import xarray

    content, refusal = path.read_bytes(), f"{path} is damaged, or is not a NetCDF result"
    # HDF5 can loop for ever on a damaged block, so the digest is checked before it sees any.
    if not (_is_bare(content) or content.endswith(_seal(memoryview(content)[:-_SEAL_SIZE]))):
        raise ValueError(f"{refusal}: its checksum is wrong or missing")
    try:
        data = xarray.load_dataset(io.BytesIO(content), engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise ValueError(f"{refusal}: {error}") from error
    version = data.attrs.get("format_version")
    if isinstance(version, numbers.Integral):
        check_format(path, int(version), FORMAT_VERSION)
        if {"final_regret", "regret_mean", "final_bound"} <= set(data):
            return data.drop_encoding()
    raise ValueError(f"{path} is a NetCDF file, but not a bandit_jax result")
