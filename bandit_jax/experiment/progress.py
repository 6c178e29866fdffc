"""One progress bar for a whole call."""

import contextlib
import sys
import threading
import warnings
from collections.abc import Callable, Iterator

import jax

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"


@contextlib.contextmanager
def progress_bar(title: str, work: float, show: bool | None) -> Iterator[Callable[[float], None]]:
    """Yields a thread-safe function that adds finished work. By default the bar shows in
    terminals and notebooks only."""
    if show is None:
        show = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not show or not work or jax.process_index():
        yield lambda _: None
        return
    with warnings.catch_warnings(action="ignore"):  # a notebook without widgets gets a text bar
        from tqdm.auto import tqdm
    lock = threading.Lock()
    with tqdm(total=1.0, desc=title, bar_format=_FORMAT, smoothing=0, miniters=0) as bar:

        def add(done: float) -> None:
            with lock:
                bar.update(min(done / work, 1 - bar.n))

        yield add
        add(work)
