"""Ctrl-C and SIGTERM."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from donkey.core.services import Service


class Stop(threading.Event, Service):
    """Set to end a launch gently: a watcher takes no further file, and nothing is retried."""


def let_ctrl_c_interrupt_reads() -> None:
    """Importing Polars makes a blocked read go on waiting after the signal."""
    if hasattr(signal, "siginterrupt") and _on_main_thread():
        signal.siginterrupt(signal.SIGINT, True)


def interrupts_deferred(stop: Stop) -> AbstractContextManager[None]:
    """Once the commits begin, an interrupt comes too late: it would leave some of them undone."""
    return _requesting_stop(stop, [signal.SIGINT, signal.SIGTERM])


def stoppable(stop: Stop) -> AbstractContextManager[None]:
    """Inside, SIGTERM sets `stop`, and lets the file in hand be finished."""
    return _requesting_stop(stop, [signal.SIGTERM])


@contextmanager
def _requesting_stop(stop: Stop, numbers: Iterable[int]) -> Iterator[None]:
    def request_stop(*_: object) -> None:
        # From a thread, as the interrupted code may be holding the event's lock.
        threading.Thread(target=stop.set).start()

    handlers = {n: signal.signal(n, request_stop) for n in numbers if _on_main_thread()}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
