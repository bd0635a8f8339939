"""Some rows on their way through a job, and the bad rows taken out of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from donkey.core.errors import DataError, quote_value
from donkey.core.origin import Origin, Renumbered, RowOrigin


@dataclass(frozen=True)
class Fault:
    """Why a row is bad, and what would fix it."""

    reason: str
    column: str | None = None
    hint: str = ""
    cause: BaseException | None = None


@dataclass(frozen=True)
class BadRow:
    id: int
    source: str
    unit: str
    line: int
    text: str
    fault: Fault

    @property
    def reason(self) -> str:
        column = f"column {self.fault.column}: " if self.fault.column else ""
        return column + self.fault.reason

    def without_cause(self) -> "BadRow":
        """To be pickled, which a user's exception may not survive. Its words are in the reason."""
        return replace(self, fault=replace(self.fault, cause=None))

    def error(self) -> DataError:
        place = f"{self.source}, {self.unit} {self.line}{',' if self.fault.column else ':'}"
        error = BadRowError(f"{place} {self.reason}", self.fault.hint)
        error.row, error.__cause__ = self.without_cause(), self.fault.cause
        return error


class BadRowError(DataError):
    row: BadRow


@dataclass
class Ledger:
    """What became of one batch's rows. Every batch made from it shares it, so nothing is lost."""

    bad: list[BadRow] = field(default_factory=list)
    skipped: int = 0
    read: int = 0
    filtered: int = 0
    added: int = 0
    spilled_bytes: int = 0
    """The size of the rows that a step holds on disk, which counts as what it made of them."""
    is_partial: bool = False
    """Whether the rows were cut from the front of a batch, so that more of it follows."""
    cache_page: int | None = None
    """The page of the cache's journal that holds what these rows stored, for later steps."""

    def bad_in_order(self) -> list[BadRow]:
        return sorted(self.bad, key=lambda row: (row.source, row.line))


@dataclass(frozen=True)
class Batch:
    """`rows` holds the user's columns alone; `ids` ties each row to its `origin`."""

    rows: pl.DataFrame
    ids: pl.Series
    origin: Origin
    ledger: Ledger = field(default_factory=Ledger)

    @classmethod
    def of(
        cls, rows: pl.DataFrame, source: str, lines: int | pl.Series = 1, unit: str = "row"
    ) -> "Batch":
        """A new batch. `lines` is the number of its first row in the source, or of each row."""
        return cls(rows, positions(rows.height), RowOrigin(source, rows, lines, unit))

    def __len__(self) -> int:
        return len(self.ids)

    def with_rows(self, rows: pl.DataFrame) -> "Batch":
        """The same rows, in the same order, with other columns."""
        if rows.width and rows.height != len(self):
            raise ValueError("with_rows needs one row for each row: use filter or take first")
        return Batch(rows, self.ids, self.origin, self.ledger)

    def filter(self, keep: pl.Series) -> "Batch":
        """Only the rows where `keep` is true."""
        return replace(self, rows=self.rows.filter(keep), ids=self.ids.filter(keep))

    def renumber(self) -> "Batch":
        """With its positions as ids. A step may have repeated rows, which then share an id."""
        return replace(self, ids=positions(len(self)), origin=Renumbered(self.origin, self.ids))

    def take(self, at: pl.Series | Sequence[int]) -> "Batch":
        """The rows at these positions, which may repeat."""
        at = pl.Series(at, dtype=pl.UInt32)
        return replace(self, rows=self.rows.gather(at), ids=self.ids.gather(at))

    def slice(self, start: int, length: int | None = None) -> "Batch":
        return replace(self, rows=self.rows.slice(start, length), ids=self.ids.slice(start, length))

    def reject(self, faults: Mapping[int, Fault]) -> "Batch":
        """Record the rows at these positions as bad, and return the others."""
        if not faults:
            return self
        self.record(self.ids.gather(list(faults)), list(faults.values()))
        return self.filter(faultless(len(self), faults))

    def reject_where(
        self, bad: pl.Series, values: pl.Series, reason: str, hint: str = ""
    ) -> "Batch":
        """Reject for one column's values, as in: `column SALARY: "12,50" {reason}`."""
        return self.reject(faults_where(bad, values, reason, hint))

    def record(self, ids: pl.Series, faults: Sequence[Fault]) -> None:
        """Record bad rows by id. A Slurper does so for records that never became rows."""
        sources, lines = self.origin.locate(ids)
        found = zip(ids, sources, lines, self.origin.texts(ids), faults, strict=True)
        self.ledger.bad.extend(
            BadRow(id_, source, self.origin.unit, line, text, fault)
            for id_, source, line, text, fault in found
        )


def positions(count: int) -> pl.Series:
    return pl.int_range(count, eager=True)


def faults_where(
    bad: pl.Series, values: pl.Series, reason: str, hint: str = ""
) -> dict[int, Fault]:
    """By position, a fault that shows each bad value and names the values' column."""
    if not bad.any():
        return {}
    found = zip(bad.arg_true(), values.filter(bad), strict=True)
    return {at: Fault(f"{quote_value(value)} {reason}", values.name, hint) for at, value in found}


def faultless(count: int, faults: Mapping[int, Fault]) -> pl.Series:
    """For each of so many positions, whether it has no fault."""
    return pl.repeat(True, count, eager=True).scatter(list(faults), False)
