"""Reading a saved result or a sweep's store."""

import os
from pathlib import Path
from typing import Any

from bandit_jax._engine.pieces import gaps, joined
from bandit_jax.experiment.store import Arrays, Store
from bandit_jax.results.assembly import Assembly, Layout
from bandit_jax.results.netcdf import read_dataset
from bandit_jax.results.result import Result
from bandit_jax.results.statistics import summarise


def _statistics(store: Store, manifest: dict[str, Any], key: str) -> Arrays | None:
    if manifest["format_version"] == 1:
        return store.read_format_1(key)
    runs = manifest["attrs"]["runs"]
    pieces = joined(store.cover(key, runs).values())
    if gaps((piece.runs for piece in pieces), runs):
        return None
    regret, totals, measures = pieces[0].outcome()
    return summarise(regret, totals, manifest["keep_runs"], measures)


def _from_store(store: Store) -> Result:
    manifest = store.latest_manifest()
    assembly, keys = Assembly(Layout.from_json(manifest)), enumerate(manifest["keys"])
    if not sum(assembly.add(index, _statistics(store, manifest, key)) for index, key in keys):
        raise ValueError(f"no cell of the latest sweep in {store.folder} has finished")
    return Result(assembly.dataset())


def load(path: str | os.PathLike[str]) -> Result:
    """A file that `Result.save` wrote, or the latest sweep in a store, with unfinished cells NaN.

    Loading reads arrays and text only, and never runs code.

    Args:
        path: The file, or the store's folder.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        return _from_store(Store(path))
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder at {path}")
    return Result(read_dataset(path))
