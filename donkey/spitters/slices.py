"""`output.slice`: a replace that deletes only the rows whose values in some columns came in.

The last row may bring a new value, and a unique key may move from one slice to another. So all
rows wait on disk, and every delete comes before the first insert.
"""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import DataError, quote_value
from donkey.core.roles import EncodingWriter
from donkey.core.schema import cell
from donkey.files.spooling import ObjectSpool
from donkey.spitters.parent_writer import ParentWriter
from donkey.spitters.table_keys import SliceValues, TableKeys
from donkey.spitters.table_writer import TableWriter
from donkey.sql.connection import Cause
from donkey.sql.emptying import emptier_for


class SliceWriter(EncodingWriter):
    def __init__(
        self, spitter: TableKeys, writer: TableWriter, family: ParentWriter | None
    ) -> None:
        """With children, the rows reach `writer` through `family`."""
        self._spitter, self._writer, self._family = spitter, writer, family
        self._sender, self._columns = family or writer, writer.load.table.slice
        self._table = replace(writer.table, columns=writer.table.slice)
        self._values = SliceValues(f"{spitter.prefix}.slice")
        self._emptier = emptier_for(writer.loader, writer.transaction.foreign_keys)
        self._spool = ObjectSpool[Batch]()
        self.rejected_late = writer.rejected_late

    def encode(self, batch: Batch) -> Batch:
        return self._family.encode(batch) if self._family else self._writer.convert(batch)

    def put(self, encoded: Batch) -> None:
        self._values.add(encoded.rows.select(map(cell, self._columns)))
        self._spool.put(Batch(encoded.rows, encoded.ids, encoded.origin))

    def prepare(self) -> None:
        writer, values = self._writer, self._values.collect()
        writer.transaction.start()
        emptied = self._clear(values) if values.height else values
        for batch in self._spool:
            self._sender.put(batch)
            for row in batch.ledger.bad_in_order():
                writer.reject_late(row)
        self._spool.close()
        if emptied.height and writer.rejected_late and not self._spitter.allow_empty:
            self._refuse_emptied(emptied)
        self._sender.prepare()
        self.dropped = writer.dropped

    def commit(self) -> None:
        self._sender.commit()

    def abort(self) -> None:
        self._spool.close()
        self._sender.abort()

    def _clear(self, values: pl.DataFrame) -> pl.DataFrame:
        """Returns the values that had rows."""
        writer, emptier = self._writer, self._emptier
        with writer.connection.translate_errors(f"{self._spitter.prefix}.slice"):
            if not writer.transaction.live:
                if writer.connection.catalog.find(self._table.schema, self._table.name):
                    emptier.refuse_cascades(self._table)
                return values.clear()
            if writer.is_new:
                return values.clear()
            children = self._family.child_tables if self._family else []
            # Before the search, or it would miss the rows of a run that it then waits for.
            emptier.lock(self._table)
            filled = [own for group in _group_by_nulls(values) for own in self._find_filled(group)]
            for group in _group_by_nulls(pl.concat([values.clear(), *filled])):
                emptier.clear_slices(writer.stored, self._table, group, children)
        return pl.concat([values.clear(), *filled])

    def _find_filled(self, values: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """A value that the table can't hold has no rows there, and its own will be bad rows."""
        writer, connection = self._writer, self._writer.connection
        try:
            with connection.savepoint():
                found = self._emptier.find_slices(writer.stored, self._table, values)
        except connection.errors as error:
            if connection.diagnose(error)[0] is not Cause.ROWS:
                raise
            for half in values.iter_slices((values.height + 1) // 2) if values.height > 1 else ():
                yield from self._find_filled(half)
        else:
            yield values[found]

    def _refuse_emptied(self, values: pl.DataFrame) -> None:
        writer = self._writer
        for group in _group_by_nulls(values):
            with writer.connection.translate_errors():
                found = self._emptier.find_slices(writer.stored, self._table, group)
            if lost := set(range(group.height)).difference(found):
                pairs = zip(self._columns, group.row(min(lost)), strict=True)
                which = " and ".join(f"{name} is {quote_value(value)}" for name, value in pairs)
                raise DataError(
                    f"every row whose {which} was refused, so replacing would empty that slice",
                    f"The first bad row: {writer.rejected_late[0].error().args[0]}",
                    f"If that is intended, set {self._spitter.prefix}.allow_empty=true",
                )


def _group_by_nulls(values: pl.DataFrame) -> list[pl.DataFrame]:
    """In each group a column is all null or has no null, so that `=` and an index will do."""
    nulls = pl.DataFrame({str(at): column.is_null() for at, column in enumerate(values)})
    groups = nulls.with_row_index().group_by(nulls.columns, maintain_order=True).agg("index")
    return [values.gather(positions) for positions in groups["index"]]
