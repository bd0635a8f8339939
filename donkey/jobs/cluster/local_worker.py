"""What a worker that Donkey starts for one job does first. Dask preloads it by name."""

import atexit
import gc


def dask_setup(_worker: object) -> None:
    """As on the command line: search for garbage seldom, and not on the way out."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
