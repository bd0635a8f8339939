"""Loading rows into a database's table."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ColumnError, ConfigError, DataError, did_you_mean, shown
from donkey.core.report import Report
from donkey.core.roles import Spitter
from donkey.core.schema import FIELDS_UNKNOWN, Schema, cell, is_within, match_name
from donkey.core.services import injected
from donkey.files.services import OutputFiles
from donkey.rejects import Rejects
from donkey.spitters.table_keys import Load, TableKeys
from donkey.sql.address import Db
from donkey.sql.bulk.loader import pack_ahead
from donkey.sql.catalog import Catalog
from donkey.sql.column_limits import ColumnConversion
from donkey.sql.dialects import Table
from donkey.sql.round_trip import is_same_number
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
    report: Report = injected(Report)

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

    def split_table(self) -> tuple[str | None, str]:
        schema, name = super().split_table()
        return schema or self.db.schema, name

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
            if self.mode == "replace" and transaction.is_unused:
                transaction.loader.isolate_replace()
            _require_unknown_fields(schema, connection.catalog, load.table)
        after = transaction.surround(self.before, self.after, self.prefix)
        with connection.translate_errors(f"{self.prefix}.table"):
            stored = self._find_or_create(transaction, load)
            table = self._match_columns(load.table, stored)
            if self.mode == "changes" and self.update is None:
                loose = transaction.loader.loose_text_keys(stored, table)
                table = replace(table, updated=list(dict.fromkeys([*table.updated, *loose])))
            rehearsing = transaction.dry_run and transaction.live
            if rehearsing and (load.is_unknown or not transaction.loader.undoes_a_load(table)):
                transaction.stop_rehearsing()
            return TableWriter(self, transaction, load, stored, table, after)

    def _find_or_create(self, transaction: Transaction, load: Load) -> StoredTable:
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
                transaction.stop_rehearsing()
            if load.is_unknown or not transaction.live:
                columns = {name: StoredColumn(None, "") for name in wanted.columns}
                return StoredTable(wanted, columns, [frozenset(wanted.keys)])
            transaction.loader.create(wanted, load.columns)
            found = connection.catalog.find(wanted.schema, wanted.name) or wanted
        stored = transaction.loader.reflect(found)
        transaction.loader.check_writable(stored)
        return stored

    def _match_columns(self, wanted: Table, stored: StoredTable) -> Table:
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
        self._conversions = [
            ColumnConversion(column, stored.columns[name], transaction.loader.sendable)
            for column, name in zip(load.columns, table.columns, strict=True)
        ]
        self._count, self._after = 0, after
        self._names = dict(zip(table.columns, load.table.columns, strict=True))
        """The rows' name for each of the table's columns."""
        self._identities = [name for name in table.updated if stored.columns[name].is_identity]
        self._table = replace(
            table, updated=[c for c in table.updated if c not in self._identities]
        )
        self._count_overwritten = self.loader.watch_overwrites(table)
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
        for convert in self._conversions:
            values, found = convert(rows.get_column(convert.source.name))
            columns.append(values)
            faults = found | faults
        batch = batch.with_rows(rows.with_columns(columns)).reject(faults)
        if not batch or load.change:
            return batch
        return batch.with_rows(pack_ahead(batch.rows, self.loader.pack))

    def put(self, encoded: Batch) -> None:
        bad = len(encoded.ledger.bad)
        super().put(encoded)
        self._count += len(encoded) - (len(encoded.ledger.bad) - bad)

    def check(self, rows: pl.DataFrame) -> Fault | None:
        for name, ours in self._names.items():
            if ours in self._load.sometimes_absent and self._would_erase(rows, name):
                raise self._spitter.erasure_error(ours)
            if reason := self._find_change(rows[ours], name):
                return Fault(reason, ours)
            if name in self._identities and self._has_match(rows, name, "s.{0} <> t.{0}"):
                return Fault("differs from the stored identity, which can't be updated", ours)
        return None

    def _find_change(self, values: pl.Series, name: str) -> str | None:
        """How the database would change one of a column's values, if it would."""
        stored = self._stored.columns[name]
        if not stored.round_trip or values.dtype not in (pl.String, pl.Decimal):
            return None
        source = self._load.columns[self._table.columns.index(name)]
        texts = values.cast(pl.String).alias("v")
        for sent, changed in stored.round_trip.find_changes(self.connection, texts):
            if not (source.dtype.is_numeric() and is_same_number(sent, changed)):
                return (
                    f"{shown(sent)} would become {shown(changed)} in the table's {stored.declared}"
                )
        return None

    def _would_erase(self, rows: pl.DataFrame, name: str) -> bool:
        """Whether a null would replace a value: of the table, or of an earlier one of the rows."""
        values, keys = cell(self._names[name]), map(cell, self._load.table.keys)
        erases = values.is_null() & values.shift().over(list(keys)).is_not_null()
        nulls = rows.filter(values.is_null())
        return rows.select(erases.any()).item() or self._has_match(nulls, name, "t.{0} is not null")

    def _has_match(self, rows: pl.DataFrame, name: str, condition: str) -> bool:
        table = replace(self._table, columns=list(dict.fromkeys([*self._table.keys, name])))
        rows = rows.select(cell(self._names[column]) for column in table.columns)
        condition = condition.format(self.connection.dialect.quoted(name))
        return bool(rows.height) and self.loader.has_match(self._stored, table, rows, condition)

    def send(self, rows: pl.DataFrame) -> None:
        stored, table, change = self._stored, self._table, self._load.change
        if self._spitter.mode in ("append", "replace"):
            taken = self.loader.insert(stored, table, rows)
        elif change:
            written = rows.select(map(cell, self._load.table.columns))
            taken = self.loader.apply(stored, table, written, rows[change] == "delete")
        else:
            taken = self.loader.apply(stored, table, rows, pl.repeat(False, len(rows), eager=True))
        self.dropped += max(rows.height - taken, 0)

    def prepare(self) -> None:
        self._spitter.check_not_emptied(self._count)
        super().prepare()
        with self.connection.translate_errors():
            self._note_dropped_rows()
            if not (self._load.is_unknown or self.transaction.dry_run):
                for column in self.loader.advance_sequences(self._table):
                    self._spitter.report.note(
                        f"this user may not move the sequence of {self._spitter.table}.{column},"
                        " so a later insert may get an id that is taken"
                    )
        self._after()

    def _note_dropped_rows(self) -> None:
        note, table = self._spitter.report.note, self._spitter.table
        if self.dropped:
            note(f"a trigger or a conflict rule of {table} skipped {_rows(self.dropped)}")
        if self._count_overwritten and (overwritten := self._count_overwritten()):
            note(f"the rule `on conflict replace` of {table} overwrote {_rows(overwritten)}")
            self.dropped += overwritten

    def _clear(self) -> None:
        key, table = self._spitter.prefix, self._table
        try:
            with self.connection.translate_errors(f"{key}.mode=replace"):
                if self.transaction.live:
                    self.loader.clear(table)
                    if kept := self.loader.count_undeleted(table):
                        self._spitter.report.note(
                            f"a trigger or a policy of {self._spitter.table}"
                            f" kept {_rows(kept)} from being deleted"
                        )
                elif self.connection.catalog.find(table.schema, table.name):
                    self.loader.refuse_cascades(table)
        except (ConfigError, DataError) as error:
            error.add_hint(f"{key}.mode=upsert keeps the rows that other tables refer to.")
            raise


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
