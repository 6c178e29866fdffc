"""Reading a saved result or a sweep's store."""

import numbers
import os
from pathlib import Path

from bandit_jax._support.files import check_format
from bandit_jax.experiment.store import Store
from bandit_jax.results.assembly import FORMAT_VERSION, Assembly, Layout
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
    import xarray

    path = Path(path).expanduser()
    if path.is_dir():
        return _from_store(Store(path))
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder at {path}")
    try:
        data = xarray.load_dataset(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged, or is not a NetCDF result: {error}") from error
    version = data.attrs.get("format_version")
    if isinstance(version, numbers.Integral):
        check_format(path, int(version), FORMAT_VERSION)
        if {"final_regret", "regret_mean", "final_bound"} <= set(data):
            return Result(data.drop_encoding())
    raise ValueError(f"{path} is a NetCDF file, but not a bandit_jax result")
