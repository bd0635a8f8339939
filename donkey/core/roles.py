"""The roles that parts play: slurp, gargle, spit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from donkey.core.batch import Batch
from donkey.core.schema import Schema

Row = Mapping[str, Any]
Names = frozenset[str]


@dataclass(frozen=True)
class Step:
    """A Gargler bound to its input."""

    schema: Schema | Callable[[], Schema]
    """What comes out. A function is asked once the first rows are out, or the input has ended."""
    apply: Callable[[Batch], Batch]
    """Gives the kept rows. Bad rows leave through `Batch.reject`; the others count as filtered."""
    pure: bool = False
    """Whether `apply` may run on several threads at once. If not, it runs on one, in order."""
    finish: Callable[[int], Iterable[Batch]] | None = None
    """Rows to add at the end. It is told how many rows were rejected up to this step."""
    needs: Callable[[Names], Names] | None = None
    """From the columns wanted of this step, those that it wants of its input. Default: all."""
    before: "Step | None" = None
    """A pure step just ahead of this one, which does the costly part of its work on the pool."""


@dataclass(frozen=True)
class Source:
    """An open Slurper."""

    schema: Schema
    batches: Iterable[Batch | Callable[[], Batch]]
    """Drawn on a thread of its own. A function is called on the pool: put the parsing in it."""
    narrow: Callable[[Names], None] | None = None
    """Told, before the first batch, which columns are wanted. The others may come as nulls."""
    garglers: Sequence["Gargler"] = ()
    """Steps that belong to the reading, such as giving columns their types."""


class Slurper(Protocol):
    def open(self) -> AbstractContextManager[Source]: ...


class Gargler(Protocol):
    def bind(self, schema: Schema) -> Step: ...


class Transformer(Protocol):
    def transform(self, row: Row) -> Row | None: ...


class Staged(Protocol):
    """A change that nobody sees until it is committed."""

    def prepare(self) -> None:
        """Do all that can still fail, short of the commit."""

    def commit(self) -> None: ...

    def abort(self) -> None:
        """Undo all that is not committed. It may be called at any point, and more than once."""


class Writer(Staged, Protocol):
    def write(self, batch: Batch) -> None:
        """Stage the rows. Those that the target refuses leave through `Batch.reject`."""


class Spitter(Protocol):
    def open(self, schema: Schema) -> Writer: ...


class EncodingWriter(ABC):
    """A Writer in two halves, so that the costly one can run on the pool.

    A row that `encode` rejects reaches none of the job's outputs.
    """

    needs: Names | None = None
    """The only columns that it reads. Default: all."""
    pure: bool = True
    """Whether `encode` may run on several threads at once."""

    def encode(self, batch: Batch) -> Batch:
        """The same rows, less the bad ones, in whatever columns `put` wants."""
        return batch

    @abstractmethod
    def put(self, encoded: Batch) -> None:
        """Stage encoded rows. Runs on the main thread, in order, and never for an empty batch."""

    def write(self, batch: Batch) -> None:
        if encoded := self.encode(batch):
            self.put(encoded)
