"""After the last row: prepare everything, then commit each in its turn."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from donkey.core.errors import CommitError, DonkeyError, describe
from donkey.core.run import Run, Turn


def commit_all(run: Run) -> None:
    # Writers prepare first, since they may still add to a transaction or a cache.
    for _, _, staged in sorted(run.enlisted, key=lambda entry: entry[0] is not Turn.FILE):
        staged.prepare()
    if run.dry_run:
        return
    committed = run.report.targets
    with _uninterrupted():
        for _, name, staged in sorted(run.enlisted, key=lambda entry: entry[0]):
            try:
                staged.commit()
            except Exception as error:
                if not committed:
                    raise
                lines = error.args if isinstance(error, DonkeyError) else [describe(error)]
                done = f"Already committed: {', '.join(committed)}. The rest was not."
                raise CommitError(*lines, done) from error
            if name not in committed:
                committed.append(name)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Once the commits begin, Ctrl-C comes too late: it would leave some of them undone."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler or signal.SIG_DFL)
