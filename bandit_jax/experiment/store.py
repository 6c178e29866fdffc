"""A folder of finished cells, each under a hash of everything that determines its numbers."""

import hashlib
import io
import json
import os
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from bandit_jax._engine.planning import Task
from bandit_jax._support.files import check_format, replacing

FORMAT_VERSION = 1
Arrays = dict[str, np.ndarray]


def cell_key(fingerprint: str, task: Task, *settings: Any) -> str:
    digest = hashlib.sha256(repr((FORMAT_VERSION, fingerprint, settings)).encode())
    for array in (task.rounds, *task.numbers):
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.hexdigest()[:40]


class Store:
    """`cells/KEY.npz` holds a cell, and `sweeps/HASH.json` says which cells a sweep asked for."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        if self.folder.exists() and not self.folder.is_dir():
            raise NotADirectoryError(f"store is the file {self.folder}, but must be a folder")

    def _path(self, key: str) -> Path:
        return self.folder / "cells" / f"{key}.npz"

    def read(self, key: str) -> Arrays | None:
        """None if the cell is missing or damaged. The archive's checksums cover every byte."""
        try:
            with np.load(io.BytesIO(self._path(key).read_bytes()), allow_pickle=False) as archive:
                arrays = {name: archive[name] for name in archive["names"].tolist()}
                version, stored_key = int(archive["format_version"]), str(archive["key"])
        except (OSError, EOFError, ValueError, LookupError, RuntimeError, zipfile.BadZipFile):
            return None
        check_format(self._path(key), version, FORMAT_VERSION)
        return arrays if stored_key == key else None

    def write(self, key: str, arrays: Arrays) -> None:
        header = {"format_version": FORMAT_VERSION, "key": key, "names": list(arrays)}
        with replacing(self._path(key)) as temporary, temporary.open("wb") as file:
            np.savez(file, **header, **arrays)  # type: ignore[arg-type]

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        name = hashlib.sha256(json.dumps(manifest).encode()).hexdigest()[:16]
        stamped = {"format_version": FORMAT_VERSION, "started": time.time(), **manifest}
        with replacing(self.folder / "sweeps" / f"{name}.json") as temporary:
            temporary.write_text(json.dumps(stamped))

    def latest_manifest(self) -> dict[str, Any]:
        manifests = []
        for path in self.folder.glob("sweeps/*.json"):
            try:
                manifests.append(json.loads(path.read_text()))
            except ValueError as error:
                raise ValueError(f"{path} is damaged: rerun its sweep, or delete it") from error
            check_format(path, manifests[-1]["format_version"], FORMAT_VERSION)
        if not manifests:
            raise FileNotFoundError(f"{self.folder} is not a sweep's store: it lists no sweep")
        return max(manifests, key=lambda manifest: manifest["started"])
