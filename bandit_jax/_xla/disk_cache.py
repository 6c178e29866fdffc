"""JAX's cache of compiled programs on disk, in the user's own cache folder."""

import contextlib
import os
import tempfile
from pathlib import Path

import jax
from jax.experimental.compilation_cache import compilation_cache

_MOST_BYTES = 2**29
_DEFAULT_THRESHOLD = 1.0  # JAX keeps only programs that took this many seconds to compile


def _remove_oldest(folder: Path) -> None:
    """JAX's own limit on the size needs a file lock, which many clusters' file systems lack."""
    with contextlib.suppress(FileNotFoundError):  # another process is doing the same
        entries = [(path.stat(), path) for path in folder.glob("*-cache")]
        size = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            size += status.st_size
            if size > _MOST_BYTES:
                path.unlink()


def keep_compiled_programs(folder: str | os.PathLike[str] | None = None) -> Path | None:
    """Keep compiled programs on disk, so that a new process need not compile them again.

    This turns on JAX's persistent compilation cache for the rest of the process, and changes no
    result. A cache that you have set up or turned off in JAX is left as it is. The `bandit-jax`
    command makes this call itself.

    Args:
        folder: Where to keep them. JAX runs what it finds there, so others must not be able to
            write to it. The default is "bandit-jax" in your cache folder, which is trimmed to
            512 MB on each call.

    Returns:
        The folder in use, or None if the cache is off or the default folder cannot be written.
    """
    settings = jax.config.values
    if not settings["jax_enable_compilation_cache"]:
        return None
    if folder is None and (own := settings["jax_compilation_cache_dir"]) is not None:
        return Path(own) if own else None
    import platformdirs  # not at the top: a simulation imports this file, and must not need it

    path = Path(folder or platformdirs.user_cache_path("bandit-jax", appauthor=False)).expanduser()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError:
        if folder:
            raise
        return None
    if not folder:
        _remove_oldest(path)
    compilation_cache.set_cache_dir(str(path.resolve()))
    if settings["jax_persistent_cache_min_compile_time_secs"] == _DEFAULT_THRESHOLD:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    compilation_cache.reset_cache()  # JAX looks at these settings only on its first compilation
    return path
