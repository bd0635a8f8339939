"""Keeping every core busy, in order and in flat memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from queue import Empty, Queue
from threading import Event, Thread
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

MOST_WORKERS = 8
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Two even on one core, since a worker often waits for Polars to take up its call.
WORKERS = min(max(CORES, 2), MOST_WORKERS)
# More waiting batches only take memory, which is better spent on larger ones.
AHEAD = WORKERS
# A feeder that waits on a silent pipe is left behind rather than waited for.
FEEDER_GRACE_SECONDS = 1.0

_shared: ContextVar[ThreadPoolExecutor] = ContextVar("shared_pool")


@contextmanager
def shared_pool() -> Iterator[ThreadPoolExecutor]:
    """Inside, this thread's calls use one pool. Further threads would each hold on to memory."""
    with ThreadPoolExecutor(WORKERS, thread_name_prefix="donkey") as pool:
        token = _shared.set(pool)
        try:
            yield pool
        finally:
            _shared.reset(token)


@contextmanager
def _pool() -> Iterator[ThreadPoolExecutor]:
    if pool := _shared.get(None):
        yield pool
    else:
        with ThreadPoolExecutor(WORKERS, thread_name_prefix="donkey") as pool:
            yield pool


def _cancel_or_await(futures: Iterable[Future[U]]) -> None:
    """Let no work outlive its caller: it may use what the job is about to close."""
    wait([future for future in futures if not future.cancel()])


def map_in_order(work: Callable[[T], U], items: Iterable[T]) -> Generator[U, None, None]:
    """`map` on the pool. The caller's thread draws the items."""
    pending: deque[Future[U]] = deque()
    with _pool() as pool:
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                while pending and (len(pending) > AHEAD or pending[0].done()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            _cancel_or_await(pending)


def map_reading_ahead(work: Callable[[T], U], items: Iterable[T]) -> Generator[U, None, None]:
    """`map` on the pool. A feeder thread draws the items, so reading overlaps all the rest."""
    queue: Queue[Future[U] | BaseException | None] = Queue(AHEAD)
    stopped = Event()

    def feed(pool: ThreadPoolExecutor) -> None:
        iterator = iter(items)
        try:
            for item in iterator:
                queue.put(pool.submit(work, item))
                if stopped.is_set():
                    break
            if isinstance(iterator, Generator):
                iterator.close()
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    with _pool() as pool:
        feeder = Thread(target=feed, args=(pool,), name="donkey-feeder", daemon=True)
        feeder.start()
        try:
            while (head := queue.get()) is not None:
                if isinstance(head, BaseException):
                    raise head
                yield head.result()
        finally:
            stopped.set()
            _cancel_or_await(_drain(queue))
            feeder.join(FEEDER_GRACE_SECONDS)
            _cancel_or_await(_drain(queue))


def _drain(queue: "Queue[Future[U] | BaseException | None]") -> list[Future[U]]:
    futures = []
    with suppress(Empty):
        while True:
            if isinstance(head := queue.get_nowait(), Future):
                futures.append(head)
    return futures
