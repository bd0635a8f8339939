"""Rows into a SQL script whose statements are generated."""

import re
import shlex
from dataclasses import dataclass

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.paths import STANDARD_STREAM
from donkey.core.schema import Schema
from donkey.files.names import compression, extension
from donkey.formats.pieces import Refusals, write_utf8
from donkey.spitters.base import FileOutput, FileWriter
from donkey.spitters.table_keys import Load, TableKeys
from donkey.sql.dialects import Dialect, DialectName, dialect_named
from donkey.sql.dialects.base import Alias
from donkey.sql.literals import Literals
from donkey.sql.script_rows import Grouper, RowTexts

OTHER_FORMATS = ("csv", "tsv", "json", "jsonl", "xml", "xlsx", "avro", "parquet")
DATABASE_FILES = ("db", "sqlite", "sqlite3")


@dataclass(frozen=True, kw_only=True)
class ScriptSpitter(TableKeys, FileOutput):
    """Writes the statements that put the rows into a table, in one transaction."""

    dialect: DialectName | None = None
    """The database that will read it. Unset, what databases read differently is a bad row."""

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
        if self.mode == "upsert" and not self.dialect:
            raise ConfigError(
                f"{key}.dialect is missing: each database spells an upsert its way",
                "Set it to sqlite, postgresql, mysql, mssql or oracle; or to ansi, for a merge.",
            )
        self._check_guarded()
        self.statements("before", dialect_named(self.dialect))
        self.statements("after", dialect_named(self.dialect))

    def open(self, schema: Schema) -> "ScriptWriter":
        dialect, load = dialect_named(self.dialect), self.load(schema)
        dialect.check_names(load.table)
        if load.sometimes_absent:
            self._refuse_erasure(load.sometimes_absent[0])
        return ScriptWriter(self, dialect, load)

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


class ScriptWriter(FileWriter):
    def __init__(self, keys: ScriptSpitter, dialect: Dialect, load: Load) -> None:
        super().__init__(keys.stage())
        self._keys, self._dialect, self._load = keys, dialect, load
        upsert = keys.mode == "upsert"
        self._alias = Alias(load.table) if load.is_unknown else dialect.alias(load.table)
        table = self._alias.table
        statement = dialect.upsert(table) if upsert else dialect.insert(table)
        keyed = upsert and not dialect.upserts_in_order
        self._texts = RowTexts(table, load.columns, statement, load.change, keyed)
        self._grouper = Grouper(statement, dialect)
        self._rows = 0
        self.stream.write(f"-- Run with: {self._command()}\n".encode())
        self._write(self._opening())

    def encode(self, batch: Batch) -> Batch:
        keys, load = self._keys, self._load
        batch = load.with_known_changes(batch)
        if keys.mode == "upsert" or keys.create:
            batch = load.with_whole_keys(batch)
        literals = Literals(self._dialect, Refusals(), keys.prefix)
        texts = self._texts.render(batch.rows, literals)
        return batch.with_rows(texts).reject(literals.refusals.faults)

    def append(self, encoded: Batch) -> None:
        self._rows += len(encoded)
        write_utf8(self.stream, self._grouper.add(encoded.rows))

    def finish(self) -> None:
        keys, dialect = self._keys, self._dialect
        keys.check_not_emptied(self._rows)
        write_utf8(self.stream, self._grouper.rest())
        after = keys.statements("after", dialect)
        after_rows = [] if self._load.is_unknown else dialect.after_rows(self._load.table)
        self._write([*self._alias.closing, *after_rows, *after, "commit"])

    def _command(self) -> str:
        path = self._keys.path
        name = path.name.rpartition(".")[0] if compression(path) else path.name
        name = "SCRIPT" if path == STANDARD_STREAM else re.sub(r"[\r\n]", "?", name)
        return self._dialect.client.format(file=shlex.quote(name))

    def _opening(self) -> list[str]:
        keys, dialect, table = self._keys, self._dialect, self._load.table
        replaces = keys.mode == "replace"
        begin = [dialect.begin] if dialect.begin else []
        if replaces and dialect.begin_replace:
            begin = list(dialect.begin_replace)
        creates = keys.create and not self._load.is_unknown
        create = dialect.create_statements(table, self._load.columns) if creates else []
        before = keys.statements("before", dialect)
        guards = (dialect.lock(table) if replaces else []) + dialect.guards(table, keys.mode)
        if dialect.transactional_ddl:
            start = begin + before + create + guards
        else:
            # `create` would commit, and what `before` does to the table might not roll back.
            start = create + begin + guards + before
        return [
            *dialect.settings,
            *start,
            *(dialect.clear(table) if replaces else []),
            *self._alias.opening,
            *([] if self._load.is_unknown else dialect.before_rows(table)),
        ]

    def _write(self, statements: list[str]) -> None:
        self.stream.write("".join(f"{statement};\n" for statement in statements).encode())
