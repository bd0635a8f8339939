"""Loading rows into a database's table."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal

from donkey.core.errors import ColumnError, ConfigError, did_you_mean
from donkey.core.report import Report
from donkey.core.roles import Spitter, Writer
from donkey.core.schema import FIELDS_UNKNOWN, Schema, is_within, match_name
from donkey.core.services import injected
from donkey.files.services import OutputFiles
from donkey.rejects import Rejects
from donkey.spitters.children import Child, plan_children
from donkey.spitters.new_columns import settle_new_columns
from donkey.spitters.parent_writer import ParentWriter
from donkey.spitters.slices import SliceWriter
from donkey.spitters.table_keys import Load, TableKeys
from donkey.spitters.table_writer import TableWriter
from donkey.sql.address import Db
from donkey.sql.catalog import Catalog
from donkey.sql.dialects import Table
from donkey.sql.new_tables import NewTable
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.sql.structure.reflection import reflect_primary_key, reflect_structure
from donkey.sql.structure.translation import define_plain_table
from donkey.sql.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class TableSpitter(TableKeys, Spitter):
    """Bulk-loads a table in one transaction. Columns are matched by name."""

    db: Db
    """The database."""
    new_columns: Literal["error", "add", "ignore"] = "error"
    """What to do with an input column that the table lacks."""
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

    def open(self, schema: Schema) -> Writer:
        writer = self._open_table(schema)
        children = [
            (c, self._open_child(c, writer)) for c in plan_children(self, schema, writer.load)
        ]
        family = ParentWriter(self, writer, children) if children else None
        return SliceWriter(self, writer, family) if self.slice else family or writer

    def _open_child(self, child: Child, parent: TableWriter) -> TableWriter:
        spitter = self.for_child(child.table, child.lists.name, child.keys)
        connection, table, columns = parent.connection, parent.table, None
        with connection.translate_errors(f"{self.prefix}.children"):
            is_missing = not connection.catalog.find(*spitter.split_table())
            if is_missing and not parent.is_new and parent.transaction.live:
                self._require_unique(parent)
                if parent.loader.copies_structure:
                    found = reflect_structure(connection, table.schema).get(table.name)
                    columns = found.columns if found else None
        name = parent.load.table.name if parent.is_new else table.name
        child = replace(child, key=replace(child.key, parent=name, parent_columns=table.keys))
        return spitter._open_table(child.schema_under(columns))

    def _require_unique(self, parent: TableWriter) -> None:
        if not parent.stored.is_unique(keys := parent.table.keys):
            raise ConfigError(
                f"{self.prefix}.keys: {self.table} has no unique key on {', '.join(keys)}",
                f"{self.prefix}.children needs one: add a primary key or a unique index.",
            )

    def _open_table(self, schema: Schema) -> TableWriter:
        transaction = self.databases.transaction(self.db.address(self.prefix))
        connection = transaction.connection
        with connection.translate_errors(f"{self.prefix}.table"):
            if self.mode == "replace" and transaction.is_unused:
                transaction.loader.isolate_replace()
        after = transaction.surround(self.before, self.after, self.prefix)
        with connection.translate_errors(f"{self.prefix}.table"):
            found = connection.catalog.find(*self.split_table())
            load = self.load(
                schema, lambda: reflect_primary_key(connection, found) if found else ()
            )
            _require_unknown_fields(schema, connection.catalog, load.table)
            stored, new = (
                (self._reflect(transaction, found), None)
                if found
                else self._create(transaction, load)
            )
            if self.table_set.names:
                load = load.without(
                    [c for c in load.table.columns if match_name(c, stored.computed)]
                )
            load, stored = settle_new_columns(self, transaction, load, stored)
            table = self._match_columns(load.table, stored)
            if found and (name := self.table_set.current):
                transaction.placed.append((name, table, load.columns))
            if self.mode == "changes" and self.update is None:
                loose = transaction.loader.loose_text_keys(stored, table)
                table = replace(table, updated=list(dict.fromkeys([*table.updated, *loose])))
            rehearsing = transaction.dry_run and transaction.live
            if rehearsing and (load.is_unknown or not transaction.loader.undoes_a_load(table)):
                transaction.stop_rehearsing()
            return TableWriter(self, transaction, load, stored, table, after, new)

    def _reflect(self, transaction: Transaction, table: Table) -> StoredTable:
        stored = transaction.loader.reflect(table)
        transaction.loader.check_writable(stored)
        return stored

    def _create(self, transaction: Transaction, load: Load) -> tuple[StoredTable, NewTable | None]:
        connection, loader, wanted = transaction.connection, transaction.loader, load.table
        if self.create is False and (transaction.live or not self.before):
            known = connection.catalog.table_names(wanted.schema)
            raise ConfigError(
                f"{self.prefix}.table: {connection.address} has no table {self.table}",
                did_you_mean(wanted.name, known),
            )
        connection.dialect.check_names(wanted)
        if not loader.undoes_creation:
            transaction.stop_rehearsing()
        name, new = self.table_set.current, None
        if name and loader.copies_structure and not load.is_unknown:
            tables = transaction.open_new_tables(self.table_set.structures)
            new = tables.create(name, wanted, load.columns)
            transaction, wanted = tables.transaction, new.filled
        elif not load.is_unknown:
            if name in self.table_set.structures:
                self.report.note(
                    f"{self.table} gets only the columns of {name}, and no keys or indexes"
                )
            structure = define_plain_table(loader.dialect, self.report.note, wanted, load.columns)
            if transaction.live:
                loader.create(wanted, structure)
        elif name:
            self.report.note(f"{self.table} is not made, as no row names its columns")
        if load.is_unknown or not transaction.live:
            columns = {name: StoredColumn(None, "") for name in wanted.columns}
            return StoredTable(wanted, columns, [frozenset(wanted.keys)]), new
        found = transaction.connection.catalog.find(wanted.schema, wanted.name)
        return self._reflect(transaction, found or wanted), new

    def _match_columns(self, wanted: Table, stored: StoredTable) -> Table:
        """The same table, with every name as the database spells it."""
        theirs: dict[str, str] = {}
        for name in wanted.columns:
            if match_name(name, stored.computed):
                raise ColumnError(
                    f"the table {self.table} computes its column {name}, which takes no values",
                    "Drop it, with a columns step.",
                )
            found = match_name(name, stored.columns) or name
            if twins := [other for other, taken in theirs.items() if taken == found]:
                raise ColumnError(f"both {twins[0]} and {name} fit the table's column {found}")
            theirs[name] = found
        keys = [theirs[name] for name in wanted.keys]
        if self.mode in ("upsert", "changes") and not stored.is_unique(keys):
            raise ConfigError(
                f"{self.prefix}.keys: {self.table} has no unique key on {', '.join(keys)}",
                f"{self.prefix}.mode={self.mode} needs one: add a primary key or a unique index.",
            )
        return replace(
            stored.table,
            columns=list(theirs.values()),
            keys=keys,
            updated=[theirs[name] for name in wanted.updated],
            slice=[theirs[name] for name in wanted.slice],
        )


def _require_unknown_fields(schema: Schema, catalog: Catalog, wanted: Table) -> None:
    """Where `flatten` found no values in a column, the table tells what its fields are."""
    unknown = schema.notes.get(FIELDS_UNKNOWN)
    if unknown and (found := catalog.find(wanted.schema, wanted.name)):
        names = [column["name"] for column in catalog.columns(found) if "computed" not in column]
        for outer in unknown:
            for name in () if match_name(outer, names) else names:
                if is_within(name, outer):
                    schema.require(name)
