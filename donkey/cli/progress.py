"""A progress bar, on a terminal only."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event, Thread
from typing import TYPE_CHECKING

from donkey.core.errors import printable

if TYPE_CHECKING:
    from donkey.jobs.job import UnitOfWork

# A short job ends before the bar would appear.
DELAY_SECONDS = 0.7
REFRESH_SECONDS = 0.25
BAR_WIDTH = 20
USUAL_WIDTH = 80
CLEAR_REST = "\x1b[K"


def show_progress(work: "UnitOfWork") -> None:
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        work.commit.cleanup.enter_context(_bar(work))


@contextmanager
def _bar(work: "UnitOfWork") -> Iterator[None]:
    ended = Event()
    drawing = Thread(target=_draw, args=(work, ended), daemon=True)
    drawing.start()
    try:
        yield
    finally:
        ended.set()
        drawing.join()


def _draw(work: "UnitOfWork", ended: Event) -> None:
    started = time.monotonic()
    if ended.wait(DELAY_SECONDS) or (work.commit.streamed_to and sys.stdout.isatty()):
        return
    # Drawn by hand: importing rich's bar would cost a short job more than 2% of its time.
    with suppress(OSError):  # The terminal is gone, and the job goes on.
        while not ended.is_set():
            width = (os.get_terminal_size(sys.stderr.fileno()).columns or USUAL_WIDTH) - 1
            _print_line(_format_line(work, time.monotonic() - started, width))
            ended.wait(REFRESH_SECONDS)
        _print_line("")


def _print_line(line: str) -> None:
    print(f"\r{line}{CLEAR_REST}", end="", file=sys.stderr, flush=True)


def _format_line(work: "UnitOfWork", seconds: float, width: int) -> str:
    rows, done = work.report.read, _share_done(work)
    words = f"{rows:,} rows, {rows / seconds:,.0f} a second"
    progress = work.progress
    if progress.table_count > 1:
        number, count = progress.table_number, progress.table_count
        table = printable(progress.table) + f" {done:.0%}" * bool(done)
        # Tables differ too much in size for the time left to be told.
        words, done = (
            f"table {number:,} of {count:,}: {table}, {words}",
            (number - 1 + done) / count,
        )
    elif not done:
        return (words + ", time left unknown" * bool(progress.total))[:width]
    else:
        left = timedelta(seconds=round(seconds * (1 - done) / done))
        words = f"{done:4.0%} {words}, {'finishing' if done == 1 else f'{left} left'}"
    bar = f"[{'#' * int(done * BAR_WIDTH):-<{BAR_WIDTH}}] "
    return bar + words if len(bar + words) <= width else words[:width]


def _share_done(work: "UnitOfWork") -> float:
    """0 where the input's size is unknown, as a query's or a pipe's is."""
    progress, position = work.progress, work.progress.position
    read = progress.finished
    with suppress(ValueError):  # The file was closed just now.
        read += position() if position else 0
    through = min(progress.settled / drawn, 1) if (drawn := progress.drawn()) else 0
    return min(read / progress.total, 1) * through if progress.total else 0
