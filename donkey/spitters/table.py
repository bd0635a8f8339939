"""Loading rows into a database's table."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal

from donkey.core.errors import ColumnError, ConfigError, did_you_mean
from donkey.core.report import Report
from donkey.core.roles import Spitter, Writer
from donkey.core.schema import FIELDS_UNKNOWN, Schema, is_within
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
from donkey.sql.dialects import Table
from donkey.sql.new_tables import NewTable
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.sql.structure.reflection import reflect_primary_key, reflect_structure
from donkey.sql.structure.translation import define_plain_table
from donkey.sql.transaction import Transaction

EVENTS = {
    "append": ("insert",),
    "replace": ("insert", "delete"),
    "upsert": ("insert", "update"),
    "changes": ("insert", "update", "delete"),
}
"""Those whose triggers each mode fires."""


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
                self._require_unique(parent.stored, table.keys, "children")
                if parent.transaction.editor.copies_structure:
                    found = reflect_structure(connection, table.schema).get(table.name)
                    columns = found.columns if found else None
        name = parent.load.table.name if parent.is_new else table.name
        child = replace(child, key=replace(child.key, parent=name, parent_columns=table.keys))
        return spitter._open_table(child.schema_under(columns))

    def _require_unique(self, stored: StoredTable, keys: Sequence[str], asked_by: str) -> None:
        if not stored.is_unique(keys):
            raise ConfigError(
                f"{self.prefix}.keys: {self.table} has no unique key on {', '.join(keys)}",
                f"{self.prefix}.{asked_by} needs one: add a primary key or a unique index.",
            )

    def _open_table(self, schema: Schema) -> TableWriter:
        transaction = self.databases.transaction(self.db.address(self.prefix))
        connection, loader = transaction.connection, transaction.loader
        with connection.translate_errors(f"{self.prefix}.table"):
            if self.mode == "replace" and transaction.is_unused:
                loader.isolate_replace()
        after = transaction.run_before(self.before, self.after, self.prefix)
        with connection.translate_errors(f"{self.prefix}.table"):
            found = connection.catalog.find(*self.split_table())
            load = self.load(
                schema, lambda: reflect_primary_key(connection, found) if found else ()
            )
            if found:
                # A child table's rows go when their parent's change.
                loader.check_writable(found, EVENTS["replace" if load.table.parent else self.mode])
                stored, new = loader.reflect(found), None
                _require_unknown_fields(schema, stored)
            else:
                stored, new = self._create(transaction, load)
            if self.table_set.names:
                load = load.without(list(filter(stored.computes, load.table.columns)))
            load, stored = settle_new_columns(self, transaction, load, stored)
            table = self._match_columns(load.table, stored)
            if found and (name := self.table_set.current):
                transaction.placed.append((name, table, load.columns))
            if self.mode == "changes" and self.update is None:
                loose = loader.find_loose_keys(stored, table)
                table = replace(table, updated=list(dict.fromkeys([*table.updated, *loose])))
            is_trial = transaction.dry_run and transaction.live
            if is_trial and (load.is_unknown or not loader.undoes_a_load(table)):
                transaction.stop_if_dry_run()
            return TableWriter(self, transaction, load, stored, table, after, new)

    def _create(self, transaction: Transaction, load: Load) -> tuple[StoredTable, NewTable | None]:
        connection, editor, wanted = transaction.connection, transaction.editor, load.table
        if self.create is False and (transaction.live or not self.before):
            known = connection.catalog.table_names(wanted.schema)
            raise ConfigError(
                f"{self.prefix}.table: {connection.address} has no table {self.table}",
                did_you_mean(wanted.name, known),
            )
        connection.dialect.check_names(wanted)
        if not editor.undoes_creation:
            transaction.stop_if_dry_run()
        name, new = self.table_set.current, None
        if name and editor.copies_structure and not load.is_unknown:
            tables = transaction.open_new_tables(self.table_set.structures)
            new = tables.create(name, wanted, load.columns)
            transaction, wanted = tables.transaction, new.filled
        elif not load.is_unknown:
            if name in self.table_set.structures:
                self.report.note(
                    f"{self.table} gets only the columns of {name}, and no keys or indexes"
                )
            structure = define_plain_table(editor.dialect, self.report.note, wanted, load.columns)
            if transaction.live:
                editor.create(wanted, structure)
        elif name:
            self.report.note(f"{self.table} is not made, as no row names its columns")
        if load.is_unknown or not transaction.live:
            columns = {name: StoredColumn(None, "") for name in wanted.columns}
            return StoredTable(wanted, columns, lambda: [frozenset(wanted.keys)]), new
        found = transaction.connection.catalog.find(wanted.schema, wanted.name)
        transaction.loader.check_writable(found or wanted, EVENTS["append"])
        return transaction.loader.reflect(found or wanted), new

    def _match_columns(self, wanted: Table, stored: StoredTable) -> Table:
        """The same table, with every name as the database spells it."""
        theirs, ours = dict[str, str](), dict[str, str]()
        for name in wanted.columns:
            if stored.computes(name):
                raise ColumnError(
                    f"the table {self.table} computes its column {name}, which takes no values",
                    "Drop it, with a columns step.",
                )
            theirs[name] = stored.find(name) or name
            if (twin := ours.setdefault(theirs[name], name)) != name:
                raise ColumnError(f"both {twin} and {name} fit the table's column {theirs[name]}")
        keys = [theirs[name] for name in wanted.keys]
        if self.mode in ("upsert", "changes"):
            self._require_unique(stored, keys, f"mode={self.mode}")
        return replace(
            stored.table,
            columns=list(theirs.values()),
            keys=keys,
            updated=[theirs[name] for name in wanted.updated],
            slice=[theirs[name] for name in wanted.slice],
        )


def _require_unknown_fields(schema: Schema, stored: StoredTable) -> None:
    """Where `flatten` found no values in a column, the table tells what its fields are."""
    for outer in schema.notes.get(FIELDS_UNKNOWN, ()):
        for name, column in () if stored.find(outer) else stored.columns.items():
            if is_within(name, outer) and not column.is_computed:
                schema.require(name)
