"""Reading a saved result or a sweep's store."""

import os
from pathlib import Path

from bandit_jax.experiment.store import Store
from bandit_jax.results.assembly import Assembly, Layout
from bandit_jax.results.netcdf import read_dataset
from bandit_jax.results.result import Result


def _from_store(store: Store) -> Result:
    manifest = store.latest_manifest()
    assembly = Assembly(Layout.from_json(manifest))
    if not sum(assembly.add(i, store.read(key)) for i, key in enumerate(manifest["keys"])):
        raise ValueError(f"no cell of the latest sweep in {store.folder} has finished")
    return Result(assembly.dataset())


def load(path: str | os.PathLike[str]) -> Result:
    """A file that `Result.save` wrote, or the latest sweep in a store, with unfinished cells NaN.

    Loading reads arrays and text only, and never runs code.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        return _from_store(Store(path))
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder at {path}")
    return Result(read_dataset(path))
