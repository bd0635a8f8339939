"""The roles that parts play: slurp, gargle, spit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from donkey.core.batch import BadRow, Batch
from donkey.core.commit import Staged
from donkey.core.schema import Schema

Row = Mapping[str, Any]
Names = frozenset[str]


@dataclass(frozen=True)
class Step:
    """A Gargler bound to its input."""

    schema: Schema | Callable[[], Schema]
    """What comes out. A function is asked once the first rows are out, or the input has ended."""
    apply: Callable[[Batch], Batch]
    """Returns the kept rows. Bad ones leave by `Batch.reject`; the others count as filtered."""
    pure: bool = False
    """Whether `apply` may run on several threads at once. If not, it runs on one, in order."""
    finish: Callable[[int], Iterable[Batch]] | None = None
    """Rows to add at the end. It is told how many rows were rejected up to this step."""
    needs: Callable[[Names], Names] | None = None
    """From the columns wanted of this step, those that it wants of its input. Default: all."""
    before: "Step | None" = None
    """A pure step just ahead of this one, which does the costly part of its work on the pool."""


class Equality(Protocol):
    """How the database behind a Source tells the values of one column apart, given as text."""

    respells: bool
    """Whether it may store a text in another spelling, as a `uuid` does capitals."""
    merges: bool
    """Whether it may take two stored spellings for equal, as a collation does."""

    def respell(self, texts: pl.Series) -> pl.Series:
        """Each as it would be read back. One that the column can't hold stays as it is."""

    def find_synonyms(self, texts: pl.Series) -> dict[str, str]:
        """Among these texts and the stored ones that equal them, one spelling for each other."""


Equalities = Callable[[Collection[str]], AbstractContextManager[Mapping[str, Equality]]]
"""Connects, to ask about these columns. It may be used after the Source is closed."""
EQUALITIES = "equalities"
"""The key in `Schema.notes` of the Equalities of rows that come from a database."""


@dataclass(frozen=True)
class Source:
    """An open Slurper."""

    schema: Schema
    batches: Iterable[Batch | Callable[[], Batch]]
    """Drawn on a thread of its own. A function is called on the pool: put the parsing in it."""
    narrow: Callable[[Names], None] | None = None
    """Told, before the first batch, which columns are wanted. The others may come as nulls."""
    garglers: Sequence["Bindable"] = ()
    """Steps that belong to the reading, such as giving columns their types."""
    name: str = ""
    """The file or the table, for messages."""
    is_limited: bool = False
    """Whether a row limit may end it early."""
    is_small: bool = False
    """Whether it is about one batch, and already in memory. It is then given no threads."""


class Slurper(Protocol):
    def open(self) -> AbstractContextManager[Source]: ...


class Bindable(Protocol):
    """All that the engine needs of a Gargler."""

    def bind(self, schema: Schema) -> Step: ...


class Gargler(Bindable, Protocol):
    prefix: str = ""
    """That of its keys, by which messages name it."""

    @property
    def idempotent(self) -> bool:
        """Whether running twice on one input leaves what running once does."""
        return True

    @property
    def shareable(self) -> bool:
        """Whether a cluster's workers may each run it on a share of the rows."""
        return True


class Transformer(Protocol):
    def transform(self, row: Row) -> Row | Iterable[Row] | None: ...


class Writer(Staged, Protocol):
    def write(self, batch: Batch) -> None:
        """Stage the rows. Those that the target refuses leave through `Batch.reject`."""


class Spitter(Protocol):
    def open(self, schema: Schema) -> Writer: ...

    @property
    def target(self) -> str:
        """Where the rows go, as messages name it."""
        return type(self).__name__

    @property
    def idempotent(self) -> bool:
        """Whether running twice on one input leaves what running once does."""
        return False

    @property
    def keeps_mixed(self) -> bool:
        """Whether its format tells `1` from `"1"` in one column. If not, it gets both as text."""
        return False

    @property
    def declares_types(self) -> bool:
        """Whether its file states one type for each column. If so, `numeric` columns get one."""
        return False

    @property
    def child_lists(self) -> Sequence[str]:
        """The columns of lists whose fields it must know. Those of JSON text are surveyed first."""
        return ()

    def stand_in(self) -> "Spitter":
        """For a preview: a Spitter of a file that shows what this one would do."""
        return self


class EncodingWriter(ABC):
    """A Writer in two halves, so that the costly one can run on the pool.

    A row that `encode` rejects reaches none of the job's outputs.
    """

    needs: Names | None = None
    """The only columns that it reads. Default: all."""
    pure: bool = True
    """Whether `encode` may run on several threads at once."""
    dropped: int = 0
    """After `prepare`: the rows that the target took with no error, and did not keep."""
    rejected_late: Sequence[BadRow] = ()
    """After `prepare`: the rows that it took, and found bad only once it had them all."""

    def encode(self, batch: Batch) -> Batch:
        """The same rows, less the bad ones, in whatever columns `put` wants."""
        return batch

    @abstractmethod
    def put(self, encoded: Batch) -> None:
        """Stage encoded rows. It gets one batch at a time, in order, and never an empty one."""

    def write(self, batch: Batch) -> None:
        if encoded := self.encode(batch):
            self.put(encoded)
