"""Comparing new rows with old ones, in any order and in bounded memory.

Rows that are unchanged are first set aside. The others are split by the hash of their keys, so
that each pair of partitions fits in memory, and each pair is joined. Inside, columns are named by
their numbers, since Polars takes some users' names for patterns.
"""

from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import polars as pl

from donkey.core.batch import Batch
from donkey.core.schema import Column
from donkey.joining.by_value import normalize_json
from donkey.joining.keys import compact, duplicate_key_error, find_first_repeat, has_repeats
from donkey.joining.locations import POSITION, RowLocations
from donkey.joining.partitions import HashPartitions, SortedRows
from donkey.joining.unchanged import UnchangedRows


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


@dataclass(eq=False)
class Side:
    """The new rows or the old."""

    rows: HashPartitions
    """Those that are to be joined."""
    locations: RowLocations = field(default_factory=RowLocations)

    def add_positions(self, batch: Batch) -> pl.DataFrame:
        """Count the next rows, and return them with their POSITION."""
        positions = self.locations.add(batch)
        return batch.rows.hstack([positions]) if batch.rows.width else batch.rows


class Comparer:
    """Add all the old rows, then all the new ones, and then ask for the `matches`."""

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
        self.new, self.old = (Side(self._new_partitions()) for _ in range(2))
        # Keys that may be respelt may come to equal that of any row, so then all are joined.
        may_skip = keys and not copies
        self._unchanged = UnchangedRows(pl.Schema(dtypes), self.keys) if may_skip else None
        cleanup.callback(self.close)

    def prepare(self, batch: Batch) -> Batch:
        """The compared columns, which must have their types, ready to add. Any thread may ask."""
        rows = pl.DataFrame({number: batch.rows[c.name] for number, c in self.columns.items()})
        return batch.with_rows(self._unchanged.add_hashes(rows) if self._unchanged else rows)

    def add_old(self, prepared: Batch) -> None:
        rows = self.old.add_positions(prepared)
        self.old.rows.add(self._unchanged.filter_old(rows) if self._unchanged else rows)

    def add_new(self, prepared: Batch) -> pl.Series:
        """Returns the positions of the rows that may have changed."""
        rows = self.new.add_positions(prepared)
        rows = self._unchanged.filter_new(rows) if self._unchanged else rows
        self.new.rows.add(rows)
        return rows.get_column(POSITION, default=pl.Series())

    def refill(self, side: Side, frames: Iterable[pl.DataFrame]) -> None:
        """Replace a side's rows by the same rows with other keys."""
        rows = self._new_partitions()
        for frame in frames:
            rows.add(frame)
        side.rows.close()
        side.rows = rows

    def new_sorter(self, side: Side, schema: pl.Schema) -> SortedRows:
        """An empty store that puts some of a side's rows back in their order."""
        self._release_held_rows()
        count = side.locations.count
        most_bytes = side.rows.size * count // max(side.rows.height, 1)
        rows = SortedRows(schema, POSITION, count, most_bytes)
        return self._cleanup.enter_context(closing(rows))

    def restore_names(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The compared columns, under their own names."""
        return pl.DataFrame({column.name: rows[number] for number, column in self._named.items()})

    def matches(self) -> Generator[Match]:
        """They may leave out unchanged rows. A repeated key is an error, raised at the end."""
        self._release_held_rows()
        repeats: dict[Side, list[pl.DataFrame]] = {self.old: [], self.new: []}
        size = max(self.new.rows.size, self.old.rows.size)
        parts = (side.rows.read_in_parts(size) for side in (self.new, self.old))
        for new, old in zip(*parts, strict=True):
            sides = {self.new: new, self.old: old}
            repeating = {side: rows for side, rows in sides.items() if has_repeats(rows[self.keys])}
            for side, rows in () if self._may_repeat else repeating.items():
                in_order = rows.sort(POSITION)
                repeats[side].append(compact(in_order[find_first_repeat(in_order[self.keys])]))
            if not any(repeats.values()):
                yield self._match(new, old, number_copies=bool(repeating))
        for side, found in repeats.items():
            if found:
                twins = min(found, key=lambda rows: rows[POSITION][1])
                error = duplicate_key_error(
                    twins.select(self.keys), twins[POSITION], side.locations.describe
                )
                error.caused_by_input = side is self.new
                raise error

    def list_updated_columns(self, match: Match) -> list[str]:
        return [self.columns[differs.name].name for differs in match.differs if differs.any()]

    def close(self) -> None:
        """Let go of the rows early."""
        self.new.rows.close()
        self.old.rows.close()
        self._drop_unchanged()

    def _release_held_rows(self) -> None:
        for new, old in self._unchanged.release() if self._unchanged else ():
            self.new.rows.add(new)
            self.old.rows.add(old)
        self._drop_unchanged()

    def _drop_unchanged(self) -> None:
        if self._unchanged:
            self._unchanged.close()
        self._unchanged = None

    def _new_partitions(self) -> HashPartitions:
        return self._cleanup.enter_context(closing(HashPartitions(self.schema, self.keys)))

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
