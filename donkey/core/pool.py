"""Keeping every core busy, in order and in flat memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from queue import Empty, Queue
from threading import Event, Thread
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

MOST_WORKERS = 8
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Two even on one core, since a worker often waits for Polars to take up its call.
WORKERS = min(max(CORES, 2), MOST_WORKERS)
AHEAD = WORKERS + 1
# A feeder that waits on a silent pipe is left behind rather than waited for.
FEEDER_GRACE_SECONDS = 1.0


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(WORKERS, thread_name_prefix="donkey")


def mapped(work: Callable[[T], U], items: Iterable[T]) -> Generator[U, None, None]:
    """`map` on the pool. The caller's thread draws the items."""
    pending: deque[Future[U]] = deque()
    try:
        for item in items:
            pending.append(_pool().submit(work, item))
            while pending and (len(pending) > AHEAD or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        _settle(pending)


def fed(work: Callable[[T], U], items: Iterable[T]) -> Generator[U, None, None]:
    """`map` on the pool. A feeder thread draws the items, so reading overlaps all the rest."""
    queue: Queue[Future[U] | BaseException | None] = Queue(AHEAD)
    stopped = Event()

    def feed() -> None:
        iterator = iter(items)
        try:
            for item in iterator:
                queue.put(_pool().submit(work, item))
                if stopped.is_set():
                    break
            if isinstance(iterator, Generator):
                iterator.close()
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    feeder = Thread(target=feed, name="donkey-feeder", daemon=True)
    feeder.start()
    try:
        while (head := queue.get()) is not None:
            if isinstance(head, BaseException):
                raise head
            yield head.result()
    finally:
        stopped.set()
        _settle(_drained(queue))
        feeder.join(FEEDER_GRACE_SECONDS)
        _settle(_drained(queue))


def _drained(queue: "Queue[Future[U] | BaseException | None]") -> list[Future[U]]:
    futures = []
    with suppress(Empty):
        while True:
            if isinstance(head := queue.get_nowait(), Future):
                futures.append(head)
    return futures


def _settle(futures: Iterable[Future[U]]) -> None:
    """Let no work outlive the job: it may use what the job is about to close."""
    for running in [future for future in futures if not future.cancel()]:
        running.exception()
