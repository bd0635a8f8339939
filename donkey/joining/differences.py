"""Comparing new rows with old ones, exactly, in any order and in bounded memory.

Both sides are split by the hash of their keys, so that each pair of partitions fits in memory,
and each pair is joined. Inside, columns are named by their numbers, since Polars takes some
users' names for patterns.
"""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass

import polars as pl

from donkey.core.batch import Batch
from donkey.core.schema import Column
from donkey.joining.by_value import normalize_json
from donkey.joining.keys import compact, duplicate_key_error, first_repeat, has_repeats
from donkey.joining.locations import RowLocations
from donkey.joining.partitions import Partitions, SortedRows, by_hash

PARTITIONS = 128
MOST_PARTITION_BYTES = 12 << 20
"""A partition that is larger on either side is split again."""
POSITION = "position"
"""The column that counts a side's rows from 0."""
FIRST = "first"
"""The column with the position of the first row that has the key."""


@dataclass(frozen=True)
class Match:
    """Some of the new rows and some of the old, among which are all that have the same keys."""

    new: pl.DataFrame
    old: pl.DataFrame
    counterparts: pl.Series
    """For each new row, the index of the old one with its key, or null."""
    differs: pl.DataFrame
    """For each new row and each column but the keys, whether that old row has another value."""

    @property
    def inserted(self) -> pl.Series:
        return self.counterparts.is_null()

    @property
    def updated(self) -> pl.Series:
        if not self.differs.width:
            return self.inserted & False
        return self.differs.select(pl.any_horizontal(pl.all())).to_series()

    @property
    def deleted(self) -> pl.Series:
        """For each old row, whether no new one has its key."""
        everything = pl.repeat(True, self.old.height, eager=True)
        return everything.scatter(self.counterparts.drop_nulls(), False)

    @property
    def replaced(self) -> pl.Series:
        """For each old row, whether a new one updates it."""
        nothing = pl.repeat(False, self.old.height, eager=True)
        return nothing.scatter(self.counterparts.filter(self.updated), True)


class Side:
    """The new rows or the old."""

    def __init__(self, columns: Mapping[str, Column], rows: Partitions) -> None:
        self._columns, self.rows = columns, rows
        self.locations = RowLocations()

    def add(self, batch: Batch) -> None:
        """It must have the columns that are compared, in their types."""
        start = self.locations.count
        rows = {number: batch.rows[column.name] for number, column in self._columns.items()}
        positions = pl.int_range(start, start + len(batch), eager=True)
        if rows:
            self.rows.add(pl.DataFrame(rows | {POSITION: positions}))
        self.locations.add(batch)


class Comparer:
    """Fill `new` and `old`, and then ask for the `matches`."""

    def __init__(
        self,
        columns: Sequence[Column],
        keys: Sequence[str],
        cleanup: ExitStack,
        *,
        copy_keys: bool = False,
        may_repeat: bool = False,
    ) -> None:
        """With `copy_keys`, rows are matched by copies of their text keys, which may be respelt.

        The keys as they came are then compared like any value. With `may_repeat`, each row that
        has a key is matched with one other that has it.
        """
        self._named = {str(number): column for number, column in enumerate(columns)}
        numbers = {column.name: number for number, column in self._named.items()}
        copied = [key for key in keys if copy_keys and self._named[numbers[key]].dtype == pl.String]
        copies = {f"copy of {numbers[key]}": self._named[numbers[key]] for key in copied}
        self.columns = self._named | copies
        """By the names that they have in a Match."""
        self.keys = [f"copy of {numbers[key]}" if key in copied else numbers[key] for key in keys]
        self._json = [number for number, column in self.columns.items() if column.json]
        self._may_repeat, self._cleanup = may_repeat, cleanup
        dtypes = {number: column.dtype for number, column in self.columns.items()}
        self.schema = pl.Schema(dtypes | {POSITION: pl.Int64()})
        self.new, self.old = (Side(self.columns, self._partitions()) for _ in range(2))

    def refill(self, side: Side, frames: Iterable[pl.DataFrame]) -> None:
        """Replace a side's rows by the same rows with other keys."""
        rows = self._partitions()
        for frame in frames:
            rows.add(frame)
        side.rows.close()
        side.rows = rows

    def sorter(self, side: Side, schema: pl.Schema) -> SortedRows:
        """An empty store that puts some of a side's rows back in their order."""
        rows = SortedRows(schema, POSITION, side.locations.count, side.rows.size)
        return self._cleanup.enter_context(closing(rows))

    def restore_names(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The compared columns, under their own names."""
        return pl.DataFrame({column.name: rows[number] for number, column in self._named.items()})

    def matches(self) -> Generator[Match]:
        """Every row is in one of them. A key that comes twice is an error, raised at the end."""
        repeats: dict[Side, list[pl.DataFrame]] = {self.old: [], self.new: []}
        for new, old in self.pairs():
            sides = {self.new: new, self.old: old}
            repeating = {side: rows for side, rows in sides.items() if has_repeats(rows[self.keys])}
            for side, rows in () if self._may_repeat else repeating.items():
                in_order = rows.sort(POSITION)
                repeats[side].append(compact(in_order[first_repeat(in_order[self.keys])]))
            if not any(repeats.values()):
                yield self._match(new, old, number_copies=bool(repeating))
        for side, found in repeats.items():
            if found:
                twins = min(found, key=lambda rows: rows[POSITION][1])
                error = duplicate_key_error(
                    twins.select(self.keys), twins[POSITION], side.locations.name
                )
                error.caused_by_input = side is self.new
                raise error

    def updated_columns(self, match: Match) -> list[str]:
        return [self.columns[differs.name].name for differs in match.differs if differs.any()]

    def close(self) -> None:
        """Let go of the rows early."""
        self.new.rows.close()
        self.old.rows.close()

    def _partitions(self) -> Partitions:
        rows = by_hash(self.schema, self.keys, PARTITIONS, seed=0)
        return self._cleanup.enter_context(closing(rows))

    def pairs(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Some new rows and some old at a time, among which are all that have the same keys."""
        new, old = self.new.rows, self.old.rows
        size = max(new.size, old.size)
        count = size // (PARTITIONS * MOST_PARTITION_BYTES) + 1
        for numbers in new.groups(size):
            if count == 1:
                yield new.read(numbers), old.read(numbers)
            else:
                parts = (self._split(rows, numbers, count) for rows in (new, old))
                yield from zip(*parts, strict=True)

    def _split(self, rows: Partitions, numbers: range, count: int) -> Iterator[pl.DataFrame]:
        """A partition that is itself too large, in so many parts."""
        with closing(by_hash(rows.schema, self.keys, count, seed=1)) as parts:
            for piece in rows.pieces(numbers):
                parts.add(piece)
            for number in range(count):
                yield parts.read(range(number, number + 1))

    def _match(self, new: pl.DataFrame, old: pl.DataFrame, *, number_copies: bool) -> Match:
        # Ordered so, equal rows with one key get the same number on both sides.
        copy = pl.int_range(pl.len()).over(self.keys, order_by=pl.struct(*self.columns).hash())
        keys = [*self.keys, *[copy.alias("copy")] * number_copies]
        asked, known = new.select(keys), old.select(keys)
        counterparts = asked.join(
            known.with_row_index("at"),
            on=asked.columns,
            how="left",
            nulls_equal=True,
            maintain_order="left",
        )["at"]
        compared = [number for number in self.columns if number not in asked.columns]
        aligned, found = old.select(compared), counterparts.is_not_null()
        aligned = aligned[counterparts] if compared else aligned
        differs = [self._differs(new[number], aligned[number], found) for number in compared]
        return Match(new, old, counterparts, pl.DataFrame(differs))

    def _differs(self, new: pl.Series, old: pl.Series, found: pl.Series) -> pl.Series:
        differs = new.ne_missing(old) & found
        if new.name not in self._json:
            return differs
        at = differs.arg_true()
        return differs.scatter(at, normalize_json(new[at]).ne_missing(normalize_json(old[at])))


class Repeats:
    """The rows whose key an earlier row has: `add` all the rows, and then `find` them.

    As in SQL, a key with a null equals no other.
    """

    def __init__(self, key: Sequence[Column], cleanup: ExitStack) -> None:
        self._comparer = Comparer(key, [column.name for column in key], cleanup)
        self.locations = self._comparer.new.locations
        self._thread = cleanup.enter_context(ThreadPoolExecutor(1, "donkey-keys"))
        self._adding = self._thread.submit(lambda: None)

    def add(self, batch: Batch) -> None:
        """The keys are put away while the caller writes the rows, which takes as long."""
        self._adding.result()
        self._adding = self._thread.submit(self._comparer.new.add, batch)

    def find(self) -> SortedRows:
        """Each repeat's key, its POSITION and the FIRST, in the order of the rows."""
        self._adding.result()
        comparer, keys = self._comparer, self._comparer.keys
        repeats = comparer.sorter(comparer.new, pl.Schema(comparer.schema | {FIRST: pl.Int64()}))
        for rows, _ in comparer.pairs():
            if has_repeats(rows[keys]):
                first = pl.col(POSITION).min().over(keys).alias(FIRST)
                keyed = rows.drop_nulls(keys).with_columns(first)
                repeats.add(keyed.filter(pl.col(POSITION) != pl.col(FIRST)))
        comparer.close()
        return repeats
