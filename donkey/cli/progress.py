"""A progress bar, on a terminal only."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event, Thread

from donkey.core.run import Run

# A short job ends before the bar would appear, and never imports rich.
DELAY_SECONDS = 0.7
REFRESH_SECONDS = 0.25


def show_progress(run: Run) -> None:
    if sys.stderr.isatty():
        run.cleanup.enter_context(_bar(run))


@contextmanager
def _bar(run: Run) -> Iterator[None]:
    ended = Event()
    drawing = Thread(target=_draw, args=(run, ended), daemon=True)
    drawing.start()
    try:
        yield
    finally:
        ended.set()
        drawing.join()


def _draw(run: Run, ended: Event) -> None:
    started = time.monotonic()
    if ended.wait(DELAY_SECONDS) or (run.streamed_to and sys.stdout.isatty()):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    with Progress(
        BarColumn(),
        TaskProgressColumn(),
        "{task.description}",
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("", total=None)
        while not ended.is_set():
            seconds, rows, done = time.monotonic() - started, run.report.read, _share_done(run)
            words = f"{rows:,} rows, {rows / seconds:,.0f} a second"
            if done == 1:
                words += ", finishing"
            elif done:
                words += f", {timedelta(seconds=round(seconds * (1 - done) / done))} left"
            elif run.progress.total:
                words += ", time left unknown"
            if done:
                bar.update(task, total=1, completed=done)
            bar.update(task, description=words, refresh=True)
            ended.wait(REFRESH_SECONDS)


def _share_done(run: Run) -> float:
    """0 where the input's size is unknown, as a query's or a pipe's is."""
    progress, position = run.progress, run.progress.position
    read = progress.finished
    with suppress(ValueError):  # The file was closed just now.
        read += position() if position else 0
    through = min(progress.settled / drawn, 1) if (drawn := progress.drawn()) else 0
    return min(read / progress.total, 1) * through if progress.total else 0
