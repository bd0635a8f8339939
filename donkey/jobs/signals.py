"""Ctrl-C and SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from donkey.core.report import Report
from donkey.core.services import Service


class Stop(threading.Event, Service):
    """Set to end a launch gently: a watcher takes no further file, and nothing is retried."""

    _interrupt: tuple[int, Report] | None = None

    def catching_sigterm(self) -> AbstractContextManager[None]:
        """Inside, SIGTERM sets it, and lets the file in hand be finished."""
        return _handling([signal.SIGTERM], self._request)

    def deferring_interrupts(self, report: Report) -> AbstractContextManager[None]:
        """Once the commits begin, an interrupt would leave some of them undone. So it waits."""

        def defer(number: int, _frame: object) -> None:
            self._interrupt = number, report
            self._request()

        # A watcher has taken SIGTERM for itself.
        numbers = (signal.SIGINT, signal.SIGTERM)
        free = [n for n in numbers if signal.getsignal(n) not in (self._request, signal.SIG_IGN)]
        return _handling(free, defer)

    def deliver_interrupt(self) -> None:
        """Hand a deferred signal to the process's own handler."""
        if self._interrupt:
            (number, report), self._interrupt = self._interrupt, None
            try:
                signal.raise_signal(number)
            except KeyboardInterrupt as interrupt:
                interrupt.report = report  # type: ignore[attr-defined]
                raise

    def _request(self, *_: object) -> None:
        # From a thread, as the interrupted code may be holding the event's lock.
        threading.Thread(target=self.set).start()


def let_ctrl_c_interrupt_reads() -> None:
    """Python's own setting, which importing Polars undoes: a blocked read would go on waiting."""
    if hasattr(signal, "siginterrupt") and _on_main_thread():
        signal.siginterrupt(signal.SIGINT, True)


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[..., None]) -> Iterator[None]:
    with ExitStack() as restoring:
        for number in numbers if _on_main_thread() else ():
            # None is a handler from outside Python, which could not be put back.
            if signal.getsignal(number) is not None:
                restoring.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
