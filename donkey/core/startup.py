"""Sparing imports, which are most of a small job's time, two costs of the interpreter's own."""

import atexit
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# Words in a frame: enough that its chunk has as many again for the frames above it.
ROOMY_FRAME = 1 << 15


def roomy(function: Callable[P, T]) -> Callable[P, T]:
    """Run a function in one large chunk of the frame stack.

    CPython keeps frames in chunks of 16 KB, and frees a chunk as soon as it is empty. Nested
    imports cross a chunk's edge thousands of times, and each time costs two system calls and a
    page fault. A frame that is too large for such a chunk gets a larger one, with room to spare.
    """

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        return function(*arguments, **options)

    call.__code__ = call.__code__.replace(co_stacksize=ROOMY_FRAME)  # type: ignore[attr-defined]
    return call


@contextmanager
def collector_paused() -> Iterator[None]:
    """Imports make many objects and no garbage, so searching them is a waste."""
    if not gc.isenabled():
        # Hands off: a thread that paused it may be starting it again just now.
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()


def spare_the_collector() -> None:
    """For a process that is Donkey's own: search for garbage seldom, and not on the way out."""
    gc.set_threshold(250_000)
    atexit.register(gc.freeze)
