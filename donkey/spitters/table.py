"""Loading rows into a database's table."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ColumnError, ConfigError, DataError, did_you_mean
from donkey.core.roles import Spitter
from donkey.core.schema import FIELDS_UNKNOWN, Schema, cell, is_within
from donkey.core.services import injected
from donkey.files.services import OutputFiles
from donkey.rejects import Rejects
from donkey.spitters.table_keys import Load, TableKeys
from donkey.sql.address import Db
from donkey.sql.catalog import Catalog, match_name
from donkey.sql.dialects import Table
from donkey.sql.fitting import Fit
from donkey.sql.packing import Packed, packed
from donkey.sql.service import Databases
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.sql.transaction import DatabaseWriter, Transaction


@dataclass(frozen=True, kw_only=True)
class TableSpitter(TableKeys, Spitter):
    """Loads a table by its database's bulk path, in one transaction. Columns match by name."""

    db: Db
    """The database."""
    databases: Databases = injected(Databases)
    output_files: OutputFiles = injected(OutputFiles)
    rejects: Rejects = injected(Rejects)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.db.address(self.prefix)

    @property
    def idempotent(self) -> bool:
        """Whether loading the same rows twice does no harm."""
        return self.mode != "append" and not self.before and not self.after

    @property
    def target(self) -> str:
        return f"{self.table} in {self.db.address(self.prefix)}"

    def stand_in(self) -> Spitter:
        """A Spitter that shows what would run, with no connection."""
        from donkey.spitters.script import ScriptPreview

        keys = {key.name: getattr(self, key.name) for key in fields(TableKeys)}
        keys["create"] = self.create is not False
        dialect = self.db.address(self.prefix).dialect_name
        return ScriptPreview(
            filename=Path("-"), dialect=dialect, output_files=self.output_files, **keys
        )

    def open(self, schema: Schema) -> "TableWriter":
        load = self.load(schema)
        transaction = self.databases.transaction(self.db.address(self.prefix))
        connection = transaction.connection
        with connection.translate_errors(f"{self.prefix}.table"):
            _require_unknown_fields(schema, connection.catalog, load.table)
        after = transaction.surround(self.before, self.after, self.prefix)
        with connection.translate_errors(f"{self.prefix}.table"):
            stored = self._stored(transaction, load)
            table = self._matched(load.table, stored)
            rehearsing = transaction.dry_run and transaction.live
            if rehearsing and (load.is_unknown or not transaction.loader.undoes_a_load(table)):
                transaction.leaves_a_trace()
        return TableWriter(self, transaction, load, stored, table, after)

    def _stored(self, transaction: Transaction, load: Load) -> StoredTable:
        connection, wanted = transaction.connection, load.table
        found = connection.catalog.find(wanted.schema, wanted.name)
        if found is None:
            if self.create is False and (transaction.live or not self.before):
                known = connection.catalog.table_names(wanted.schema)
                raise ConfigError(
                    f"{self.prefix}.table: {connection.address} has no table {self.table}",
                    did_you_mean(wanted.name, known),
                )
            connection.dialect.check_names(wanted)
            if not transaction.loader.undoes_creation:
                transaction.leaves_a_trace()
            if load.is_unknown or not transaction.live:
                columns = {name: StoredColumn(None, "") for name in wanted.columns}
                return StoredTable(wanted, columns, [frozenset(wanted.keys)])
            transaction.loader.create(wanted, load.columns)
            found = connection.catalog.find(wanted.schema, wanted.name) or wanted
        stored = transaction.loader.reflect(found)
        transaction.loader.check_writable(stored)
        return stored

    def _matched(self, wanted: Table, stored: StoredTable) -> Table:
        """The same table, with every name as the database spells it."""
        theirs: dict[str, str] = {}
        for name in wanted.columns:
            if match_name(name, stored.computed):
                raise ColumnError(
                    f"the table {self.table} computes its column {name}, which takes no values",
                    "Drop it, with a columns step.",
                )
            if (found := match_name(name, stored.columns)) is None:
                raise ColumnError(
                    f"the table {self.table} has no column {name}",
                    did_you_mean(name, stored.columns),
                    "Rename or drop it, with a columns step.",
                )
            if twins := [other for other, taken in theirs.items() if taken == found]:
                raise ColumnError(f"both {twins[0]} and {name} fit the table's column {found}")
            theirs[name] = found
        keys = [theirs[name] for name in wanted.keys]
        if self.mode in ("upsert", "changes") and not stored.is_unique(keys):
            raise ConfigError(
                f"{self.prefix}.keys: {self.table} has no unique key on {', '.join(keys)}",
                f"{self.prefix}.mode={self.mode} needs one: add a primary key or a unique index.",
            )
        updated = [theirs[name] for name in wanted.updated]
        return replace(stored.table, columns=list(theirs.values()), keys=keys, updated=updated)


def _require_unknown_fields(schema: Schema, catalog: Catalog, wanted: Table) -> None:
    """Where `flatten` found no values in a column, the table tells what its fields are."""
    unknown = schema.notes.get(FIELDS_UNKNOWN)
    if unknown and (found := catalog.find(wanted.schema, wanted.name)):
        names = [column["name"] for column in catalog.columns(found) if "computed" not in column]
        for outer in unknown:
            for name in () if match_name(outer, names) else names:
                if is_within(name, outer):
                    schema.require(name)


class TableWriter(DatabaseWriter):
    def __init__(
        self,
        spitter: TableSpitter,
        transaction: Transaction,
        load: Load,
        stored: StoredTable,
        table: Table,
        after: Callable[[], None],
    ) -> None:
        connection = transaction.connection
        super().__init__(transaction, spitter.rejects, spitter.target)
        self._spitter, self._load, self._stored, self._table = spitter, load, stored, table
        self._fits = [
            Fit(column, stored.columns[name], transaction.loader.sendable)
            for column, name in zip(load.columns, table.columns, strict=True)
        ]
        self._count, self._after = 0, after
        has_table = not load.is_unknown or bool(connection.catalog.find(table.schema, table.name))
        if spitter.mode == "replace" and has_table:
            transaction.clearings.append(self._clear)

    def encode(self, batch: Batch) -> Batch:
        load = self._load
        batch = load.with_whole_keys(load.with_known_changes(batch))
        rows = batch.rows
        if load.change:
            # Only the keys of a row that is deleted need to fit.
            others = [name for name in load.table.columns if name not in load.table.keys]
            kept = pl.when(cell(load.change) != "delete")
            rows = rows.with_columns(kept.then(cell(name)).alias(name) for name in others)
        columns = []
        faults: dict[int, Fault] = {}
        for fit in self._fits:
            values, found = fit(rows.get_column(fit.source.name))
            columns.append(values)
            faults = found | faults
        batch = batch.with_rows(rows.with_columns(columns)).reject(faults)
        if not (batch and self._goes_as_it_is(batch.rows)):
            return batch
        return batch.with_rows(packed(batch.rows, self.loader.pack))

    def _goes_as_it_is(self, rows: pl.DataFrame) -> bool:
        if self._spitter.mode == "upsert":
            # Rows are packed only once they have passed this test.
            return isinstance(rows, Packed) or _has_no_key_twice(rows, self._load.table)
        return not self._load.change

    def put(self, encoded: Batch) -> None:
        bad = len(encoded.ledger.bad)
        super().put(encoded)
        self._count += len(encoded) - (len(encoded.ledger.bad) - bad)

    def send(self, rows: pl.DataFrame) -> None:
        ours, change = self._load.table, self._load.change
        if self._spitter.mode in ("append", "replace"):
            self.loader.insert(self._stored, self._table, rows)
            return
        keys = [cell(name) for name in ours.keys]
        if change:
            deleted = cell(change) == "delete"
            if gone := len(gone_keys := rows.filter(deleted).select(keys)):
                self.loader.delete(self._stored, self._table, gone_keys)
            # What came for a key before its last delete is undone by that.
            undone = deleted.cum_sum(reverse=True).over(keys) > 0
            rows = (rows.filter(~undone) if gone else rows).select(map(cell, ours.columns))
        if not self._goes_as_it_is(rows):
            rows = _one_for_each_key(rows, ours)
        if rows.height:
            self.loader.upsert(self._stored, self._table, rows)

    def prepare(self) -> None:
        self._spitter.check_not_emptied(self._count)
        super().prepare()
        if not (self._load.is_unknown or self.transaction.dry_run):
            with self.connection.translate_errors():
                self.loader.finish(self._table)
        self._after()

    def _clear(self) -> None:
        try:
            with self.connection.translate_errors(f"{self._spitter.prefix}.mode=replace"):
                live, table = self.transaction.live, self._table
                if live or self.connection.catalog.find(table.schema, table.name):
                    self._refuse_cascades()
                if live:
                    self.loader.clear(table)
        except DataError as error:
            error.add_hint(self._upsert_instead())
            raise

    def _refuse_cascades(self) -> None:
        for child in self.loader.cascades(self._table):
            if self.loader.is_referring(child):
                raise ConfigError(
                    f"replacing the rows of {self._spitter.table} would cascade into {child.name}",
                    self._upsert_instead(),
                )

    def _upsert_instead(self) -> str:
        return f"{self._spitter.prefix}.mode=upsert keeps the rows that other tables refer to."


def _has_no_key_twice(rows: pl.DataFrame, table: Table) -> bool:
    return rows.select(map(cell, table.keys)).n_unique() == rows.height


def _one_for_each_key(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    """What upserting the rows one by one would leave: the first, as the last has updated it."""
    keys = [cell(name) for name in table.keys]
    if _has_no_key_twice(rows, table):
        return rows
    merged = (
        cell(name).last() if name in table.updated else cell(name).first()
        for name in table.columns
        if name not in table.keys
    )
    return rows.group_by(keys, maintain_order=True).agg(merged).select(map(cell, table.columns))
