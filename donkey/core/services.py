"""What the parts of a job share. A part asks for a service with a field of its type."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar


class Service:
    """Filled in by the Wirer's provider of the same name: `output_files` for `OutputFiles`."""

    is_placeholder = False
    """True in a part that was built by hand. A launch replaces it with the job's own."""


S = TypeVar("S", bound=Service)


def injected(kind: Callable[[], S]) -> S:
    """The default of a service's field, which lets the part be built by hand as well."""
    return field(default_factory=lambda: placeholder(kind), repr=False, compare=False)


def placeholder(kind: Callable[[], S]) -> S:
    service = kind()
    service.is_placeholder = True
    return service


class Cleanup(ExitStack, Service):
    """Closed when the Job's last row is written, or it fails."""


class Clock(Service):
    def now(self) -> datetime:
        return datetime.now(UTC)


@dataclass(eq=False)
class Progress(Service):
    """How far the reading of the input has come."""

    total: int = 0
    """The input's size in bytes, where it is known."""
    finished: int = 0
    """The bytes of the files that have been read."""
    position: Callable[[], int] | None = None
    """How far into the file that is open."""
    drawn: Callable[[], int] = int
    """How many batches this Job has read. The reading runs ahead of the rest."""
    settled: int = 0
    """How many of them are through."""
    cut_short: bool = False
    """A row limit or a watermark is in force in this Job: a row that did not come may exist."""
    repeatable: bool = True
    """False once an input is read that can't be read twice, such as stdin."""
    table: str = ""
    """In a job of several tables, the one that is being read. The sizes above are its own."""
    table_number: int = 1
    table_count: int = 1

    def start_table(self, name: str, number: int, count: int) -> None:
        self.table, self.table_number, self.table_count = name, number, count
        self.total = self.finished = 0
