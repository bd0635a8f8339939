"""Finding and naming the rows whose parents are missing."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import DataError, quote_value
from donkey.files.spooling import ObjectSpool
from donkey.sql.bulk.loader import Loader
from donkey.sql.dialects import Table
from donkey.sql.dialects.tables import parent_of
from donkey.sql.results import make_readable
from donkey.sql.stored import StoredTable
from donkey.sql.structure.model import ForeignKey


class SentKeys:
    """What the rows of one table refer to, with their lines, for keys that are checked later."""

    def __init__(
        self, stored: StoredTable, table: Table, columns: Iterable[str], cleanup: ExitStack
    ) -> None:
        wanted = set(columns)
        self._places = [at for at, name in enumerate(table.columns) if name in wanted]
        self._stored = stored
        self.table = replace(table, columns=[table.columns[at] for at in self._places])
        self._batches = cleanup.enter_context(closing(ObjectSpool[Batch]()))

    def add(self, batch: Batch) -> None:
        """Its columns are those of the table."""
        if not (self._places and batch):
            return
        rows = pl.DataFrame([batch.rows.to_series(at) for at in self._places])
        sources, lines = batch.origin.locate(batch.ids)
        start = 0
        for length, source in sources.rle().struct.unnest().iter_rows():
            some = rows.slice(start, length), source, lines.slice(start, length)
            self._batches.put(Batch.of(*some, batch.origin.unit))
            start += length

    def refuse_orphans(
        self, loader: Loader, name: str, key: ForeignKey, parent: Table, also: str = ""
    ) -> None:
        """Fail at the first row whose parent is missing, and that `also` meets as the row `c`."""
        condition = loader.dialect.lacks_parent(key, [parent]) + also
        for batch in self._batches if set(key.columns) <= set(self.table.columns) else ():
            rows = _key_columns(self.table, batch.rows, key)
            batch = batch.with_rows(rows).filter(rows.to_struct().is_first_distinct())
            own = replace(self.table, columns=key.columns)
            for at in loader.find_rows(self._stored, own, batch.rows, condition):
                batch.reject({at: _orphan_fault(name, key, batch.rows.slice(at, 1))})
                raise batch.ledger.bad[0].error()

    def refuse_stored_orphans(self, loader: Loader, key: ForeignKey) -> None:
        """As `refuse_orphans`, unless a later row or statement has changed or deleted the row."""
        dialect, table = loader.dialect, self.table
        same = " and ".join(f"t.{name} = c.{name}" for name in map(dialect.quote, key.columns))
        is_stored = f" and exists (select 1 from {dialect.qualify(table)} t where {same})"
        self.refuse_orphans(loader, table.name, key, parent_of(table, key), is_stored)


def find_orphans(
    loader: Loader,
    stored: StoredTable,
    table: Table,
    rows: pl.DataFrame,
    keys: Iterable[ForeignKey],
    stand_ins: Callable[[Table], Sequence[Table]] = lambda _: (),
) -> dict[int, Fault]:
    """By position, the rows whose parents are neither in their tables nor in the stand-ins."""
    faults: dict[int, Fault] = {}
    for key in keys:
        if key.parent_columns and set(key.columns) <= set(table.columns):
            parent, values = parent_of(table, key), _key_columns(table, rows, key)
            condition = loader.dialect.lacks_parent(key, [parent, *stand_ins(parent)])
            found = loader.find_rows(stored, replace(table, columns=key.columns), values, condition)
            faults |= {at: _orphan_fault(table.name, key, values.slice(at, 1)) for at in found}
    return faults


def has_orphans(loader: Loader, table: Table, key: ForeignKey, parent: Table) -> bool:
    where = loader.dialect.lacks_parent(key, [parent])
    sql = f"select 1 from {loader.dialect.qualify(table)} c where {where} limit 1"
    return bool(loader.connection.execute(sql))


def _key_columns(table: Table, rows: pl.DataFrame, key: ForeignKey) -> pl.DataFrame:
    return pl.DataFrame([rows.to_series(table.columns.index(name)) for name in key.columns])


def _orphan_fault(table: str, key: ForeignKey, row: pl.DataFrame) -> Fault:
    pairs = zip(key.parent_columns, make_readable(row).row(0), strict=True)
    wanted = " and ".join(f"{name} is {quote_value(value)}" for name, value in pairs)
    return Fault(f"{_describe(table, key)} finds no row of {key.parent} whose {wanted}")


def orphan_error(name: str, key: ForeignKey) -> DataError:
    """For a row that no input has, or whose key is a default."""
    return DataError(f"{_describe(name, key)} finds no row of {key.parent} for one of its rows")


def _describe(table: str, key: ForeignKey) -> str:
    name = f" {key.name}" if key.name else ""
    return f"the foreign key{name} of {table} ({', '.join(key.columns)})"
