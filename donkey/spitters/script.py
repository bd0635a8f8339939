"""Rows into a SQL script whose statements are generated."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from donkey.core.batch import Batch, faultless
from donkey.core.errors import ConfigError
from donkey.core.roles import EncodingWriter, Writer
from donkey.core.schema import Schema, values_in
from donkey.files.names import DATABASE_FILES, extension
from donkey.files.staging import DirectFile
from donkey.formats.pieces import Refusals, join_pieces
from donkey.spitters.base import FileOutput
from donkey.spitters.children import Child, plan_children
from donkey.spitters.parent_script import ParentScriptWriter
from donkey.spitters.table_keys import Load, SliceValues, TableKeys
from donkey.sql.dialects import DialectName, dialect_named
from donkey.sql.literals import Literals
from donkey.sql.scripts.files import Script, SetScript, SpooledScript
from donkey.sql.scripts.layout import Section
from donkey.sql.scripts.losses import ValueSurvey
from donkey.sql.scripts.rows import Grouper, RowTexts, render_condition
from donkey.sql.structure.model import ColumnDefinition

OTHER_FORMATS = ("csv", "tsv", "json", "jsonl", "xml", "xlsx", "avro", "parquet")


@dataclass(frozen=True, kw_only=True)
class ScriptSpitter(TableKeys, FileOutput):
    """Writes the statements that put the rows into a table, in one transaction."""

    dialect: DialectName | None = None
    """The database that will run the SQL. If unset, a value that databases would read
    differently makes a bad row."""
    new_columns: str | None = None
    """Only `error`, since a script can't see which columns its table lacks."""

    usual_extension = "sql"

    def __post_init__(self) -> None:
        TableKeys.__post_init__(self)
        FileOutput.__post_init__(self)
        key = self.prefix
        if extension(self.path) in OTHER_FORMATS + DATABASE_FILES:
            raise ConfigError(
                f"{key}.table writes a SQL script, which {self.path.name} is not",
                f"Name a .sql file or, to load a database, set {key}.db.url instead.",
            )
        if self.new_columns not in (None, "error"):
            raise ConfigError(
                f"{key}.new_columns needs {key}.db.url: a script can't see the table's columns",
                f"Add the column with an alter table in {key}.before,"
                " or leave it out with a columns step.",
            )
        if self.mode == "upsert" and not self.dialect:
            raise ConfigError(
                f"{key}.dialect is missing: each database has its own syntax for an upsert",
                "Set it to sqlite, postgresql, mysql, mssql or oracle; or to ansi, for a merge.",
            )
        self._check_guarded()
        self.statements("before", dialect_named(self.dialect))
        self.statements("after", dialect_named(self.dialect))

    def open(self, schema: Schema) -> Writer:
        dialect, load = dialect_named(self.dialect), self.load(schema)
        source = self.table_set.structures.get(self.table_set.current or "")
        if source and source.dialect == dialect.name:
            load = self._match_source(load, source.columns.values())
        dialect.check_names(load.table)
        if load.sometimes_absent:
            self._refuse_erasure(load.sometimes_absent[0])
        children = plan_children(self, schema, load)
        for child in (child for child in children if child.may_be_absent):
            self._refuse_erasure(child.lists.name)
        is_shared = bool(self.table_set.names and self.filename)
        if is_shared:
            script = self.output_files.open_shared(self.path, self._start_script)
        else:
            script = self._start_script(self.stage())
        if not children:
            return ScriptWriter(self, load, script, owns_script=not is_shared)
        early = children if load.change else ()
        clearers = [self._open_child(child, script, only_deletes=True) for child in early]
        parent = ScriptWriter(self, load, script, owns_script=not is_shared)
        writers = [(child, self._open_child(child, script)) for child in children]
        parent.section.children = [replace(w.section.table, keys=c.keys) for c, w in writers]
        return ParentScriptWriter(load, parent, writers, clearers)

    def _match_source(self, load: Load, columns: Collection[ColumnDefinition]) -> Load:
        """The target's table is taken to be like the source's, in a database of the same kind."""
        if not self.create:
            load = load.without([column.name for column in columns if column.generated])
        identities = [column.name for column in columns if column.counter == "always"]
        return replace(load, table=replace(load.table, identities=identities))

    def _open_child(
        self, child: Child, script: Script, *, only_deletes: bool = False
    ) -> "ScriptWriter":
        keys = self.for_child(child.table, child.lists.name, child.keys)
        load = keys.load(child.schema_under())
        script.layout.dialect.check_names(load.table)
        if self.mode in ("upsert", "changes"):
            keys = replace(keys, mode="changes", create=self.create and not only_deletes)
        return ScriptWriter(keys, load, script, owns_script=False)

    def _start_script(self, file: DirectFile) -> Script:
        given = file, Path(self.path.name), dialect_named(self.dialect), self.report.note
        if self.table_set.names:
            return SetScript(*given, self.table_set)
        return SpooledScript(*given) if self.slice or self.children else Script(*given)

    def _refuse_erasure(self, column: str) -> None:
        raise self.erasure_error(column)

    def _check_guarded(self) -> None:
        key = self.prefix
        if self.mode == "replace" and self.dialect in (None, "ansi"):
            raise ConfigError(
                f"{key}.mode=replace needs {key}.dialect to name the database:"
                " each has its own way to check that the delete reaches no other table",
                "Set it to sqlite, postgresql, mysql, mssql or oracle.",
                f"To delete with no such check, set {key}.mode=append"
                f" and {key}.before=delete from {self.table}",
            )


class ScriptPreview(ScriptSpitter):
    """Shows what a load over a connection would run. Nobody runs it, so it needs no guard."""

    def _check_guarded(self) -> None:
        pass

    def _refuse_erasure(self, column: str) -> None:
        pass


class ScriptWriter(EncodingWriter):
    def __init__(
        self, keys: ScriptSpitter, load: Load, script: Script, *, owns_script: bool
    ) -> None:
        self._keys, self._load, self._script, self._owns_script = keys, load, script, owns_script
        self.dialect = dialect = script.layout.dialect
        table = replace(load.table, columns=()) if load.is_unknown else load.table
        around = keys.statements("before", dialect), keys.statements("after", dialect)
        self.section = section = Section(table, keys.mode, *around)
        creates = keys.create and not load.is_unknown
        name = keys.table_set.current or ""
        script.add(name, section, load.columns if creates else None)
        defined = section.structure.columns.values() if section.structure else ()
        self._counters = [column.name for column in defined if column.counter]
        self._load = load = load.without([column.name for column in defined if column.generated])
        table = replace(load.table, schema=section.alias.table.schema)
        upsert = keys.mode == "upsert"
        statement_for = dialect.upsert if upsert else dialect.insert
        self._statement = statement = statement_for(table)
        keyed = upsert and not dialect.upserts_in_order
        self._texts = RowTexts(table, load.columns, statement, load.change, keyed)
        self._grouper = Grouper(statement_for(section.staging or table), dialect)
        self._rows = 0
        self._slices = SliceValues(f"{keys.prefix}.slice")
        self._survey = ValueSurvey(dialect)

    def encode(self, batch: Batch) -> Batch:
        keys, load = self._keys, self._load
        batch = load.with_known_changes(batch)
        if keys.mode == "upsert" or keys.create:
            batch = load.with_whole_keys(batch)
        for name in self._counters:
            if isinstance(highest := batch.rows[name].max(), int):
                self.section.highest_ids.append((name, highest))
        literals = Literals(self.dialect, Refusals(), keys.prefix)
        texts = self._texts.render(batch.rows, literals)
        if sliced := [Schema(load.columns).require(name) for name in load.table.slice]:
            each = (render_condition(c, values_in(batch.rows, c.name), literals) for c in sliced)
            conditions = {str(at): join_pieces(own, len(batch)) for at, own in enumerate(each)}
            texts = texts.with_columns(slice=pl.DataFrame(conditions).to_struct())
        faults = literals.refusals.faults
        written = batch.rows.filter(faultless(len(batch), faults)) if faults else batch.rows
        for column in load.columns:
            self._survey.add(column, values_in(written, column.name))
        return batch.with_rows(texts).reject(faults)

    def put(self, encoded: Batch) -> None:
        self._rows += len(encoded)
        if self._load.table.slice:
            self._slices.add(encoded.rows["slice"].struct.unnest())
        self._script.write_rows(self.section, self._grouper.add(encoded.rows))

    def prepare(self) -> None:
        self._keys.check_not_emptied(self._rows)
        self.section.slices = self._slices.collect().rows()
        self.section.needs = self._survey.list_needs(self.section.table)
        if not self._skip_staging():
            self._script.write_rows(self.section, self._grouper.rest())
        if self._owns_script:
            self._script.prepare()

    def _skip_staging(self) -> bool:
        """Rows that fit in one statement need no temporary table to gather them."""
        if not self.section.staging or self._grouper.has_statements:
            return False
        statement = self._grouper.rest(self._statement).decode().removesuffix(";\n")
        return self._script.layout.take_statement(self.section, statement)

    def commit(self) -> None:
        if self._owns_script:
            self._script.commit()

    def abort(self) -> None:
        self._script.abort()
