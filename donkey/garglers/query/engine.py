"""An embedded DuckDB that reaches nothing but the tables and functions that it is given."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import duckdb
import polars as pl
import pyarrow as pa
from duckdb.func import FunctionNullHandling, PythonUDFType

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ColumnError, ConfigError, DataError, DonkeyError
from donkey.core.pool import WORKERS
from donkey.core.schema import Column, Schema, Spelling
from donkey.files.staging import writing
from donkey.formats.arrow import array_of, series_of
from donkey.garglers.query.syntax import Syntax, quote_name, quote_text
from donkey.garglers.query.tables import Table
from donkey.garglers.query.texts import Text
from donkey.types.zones import zone_of

BYTES_PER_THREAD = 125_000_000
ROWS_AT_ONCE = 32_768
SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "ieee_floating_point_ops": False,  # Or 1 / 0 is infinity.
    "threads": WORKERS,
}
# Once the result streams, DuckDB's errors come through pyarrow.
FAILURES = (duckdb.Error, pa.ArrowException, OSError)
WRONG_QUERY = (duckdb.CatalogException, duckdb.ParserException, duckdb.PermissionException)

Types = list[tuple[str, str]]
"""The name and the type of each column, as DuckDB spells it."""


class Value(NamedTuple):
    """An expression, and its type if that is known."""

    sql: str
    type: str = ""


class Engine:
    """It has two connections. One runs the query, and the other is only asked for types.

    There, each Text has a type of its own, so DuckDB tells which Text an expression's value is
    from, through any subquery, `*` or window.
    """

    def __init__(
        self, key: str, memory: str | None, spelling: Spelling, cleanup: ExitStack
    ) -> None:
        self.key = key
        self.worked_out = Text(Column("", spelling=replace(spelling, format=None, round=None)))
        """Stands for all text that the query makes."""
        with writing("a temporary folder in TMPDIR"):
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="donkey-"))
        self._runner = cleanup.enter_context(
            duckdb.connect(config=SETTINGS | {"temp_directory": folder})
        )
        ceiling = "select parse_formatted_bytes(current_setting('memory_limit'))"
        ((self._most_bytes,),) = self._runner.sql(ceiling).fetchall()
        self._bytes = None if memory else BYTES_PER_THREAD * WORKERS
        """The memory limit, unless the job states one."""
        try:
            self._set("memory_limit", memory or f"{self._bytes}B")
        except duckdb.Error as error:
            raise ConfigError(f"{key}.memory: {_message_of(error)}", "Give it as 2GB.") from None
        self._set("global TimeZone", _zone_name(spelling.timezone))
        self._set("enable_progress_bar", "false")
        self._set("enable_external_access", "false")
        self._set("allowed_configs", "[memory_limit]")
        self._set("lock_configuration", "true")
        self._typer = cleanup.enter_context(self._runner.cursor())
        self.syntax = Syntax(self._typer)
        self._texts: dict[str, Text] = {}
        self._functions: dict[Any, str] = {}
        self._failure: DataError | None = None

    def add_table(self, name: str, table: Table) -> None:
        items = []
        for at, column in enumerate(table.columns):
            item = quoted = quote_name(column.name)
            if column.dtype == pl.String and not column.json:
                item = self.mark(item, table.text_at(at)).sql
            if column.untyped:
                self.worked_out = Text(replace(self.worked_out.column, untyped=True))
            items.append(f"{item} as {quoted}")
        self._runner.register(name, table)
        self._typer.register(f"{name} unmarked", table.schema.empty_table())
        select = f"select {', '.join(items)} from {quote_name(f'{name} unmarked')}"
        self._typer.execute(f"create temp table {quote_name(name)} as {select}").fetchall()

    def mark(self, sql: str, text: Text) -> Value:
        """The expression as text, known from now on to hold only values of this Text."""
        known = [kind for kind, other in self._texts.items() if other is text]
        kind = known[0] if known else f"ENUM('text_{len(self._texts)}')"
        name = kind.split("'")[1]
        if not known:
            self._texts[kind] = text
            for connection, cast in ((self._runner, ""), (self._typer, f"::{kind}")):
                connection.execute(f"create temp macro {name}(x) as x::varchar{cast}").fetchall()
        return Value(f"{name}({sql})", kind)

    def text_of(self, kind: str) -> Text | None:
        return self.worked_out if kind == "VARCHAR" else self._texts.get(kind)

    def types_of(self, sql: str) -> Types:
        """Nothing, if DuckDB does not accept the query."""
        try:
            relation = self._typer.sql(sql)
        except duckdb.Error:
            return []
        return list(zip(relation.columns, map(str, relation.types), strict=True))

    def call(self, expression: str, returns: str, *arguments: Value) -> Value:
        """Have an expression of `map` work out what DuckDB would round. It has a `{}` for each."""
        signature = (expression, returns, *(argument.type for argument in arguments))
        if signature not in self._functions:
            self._functions[signature] = f"exactly_{len(self._functions)}"
            self._define(self._functions[signature], *signature)
        listed = ", ".join(argument.sql for argument in arguments)
        return Value(f"{self._functions[signature]}({listed})", returns)

    def real_types_of(self, sql: str) -> Types:
        with self._errors():
            relation = self._runner.sql(sql)
            return list(zip(relation.columns, map(str, relation.types), strict=True))

    def run(self, sql: str) -> tuple[Any, Iterator[Any]]:
        """The result's Arrow schema, and its batches as they come."""
        with self._errors():
            reader, first = self._start(sql)

        def batches() -> Iterator[Any]:
            with self._errors():
                yield from chain(first, reader)

        return reader.schema, batches()

    def _start(self, sql: str) -> tuple[Any, list[Any]]:
        """Some work can't spill, such as a `median`. It starts again with more memory."""
        while True:
            try:
                reader = self._runner.sql(sql).to_arrow_reader(ROWS_AT_ONCE)
                return reader, list(islice(reader, 1))
            except FAILURES as error:
                if not (self._bytes and self._bytes < self._most_bytes and _lacks_memory(error)):
                    raise
                self._bytes = min(self._bytes * 3, self._most_bytes)
                self._set("memory_limit", f"{self._bytes}B")

    def _set(self, setting: str, value: str) -> None:
        self._runner.execute(f"set {setting} = {quote_text(value)}").fetchall()

    def _define(self, name: str, template: str, returns: str, *kinds: str) -> None:
        from donkey.expressions import Expression

        texts = [self.text_of(kind) for kind in kinds]
        columns = [
            replace(column, name=column.name or "_" * (at + 1))
            for at, column in enumerate(map(self._column_of, kinds))
        ]
        sql = template.format(*(quote_name(column.name) for column in columns))
        expression = Expression(sql, Schema(columns), f"{self.key}.sql")

        def work_out(*arrays: Any) -> Any:
            named = zip(columns, arrays, strict=True)
            rows = pl.DataFrame({c.name: series_of("_", a.combine_chunks()) for c, a in named})
            values, faults = expression(Batch.of(rows, self.key))
            for at, fault in faults.items():
                place = texts[0].place_of(rows[at, 0]) if texts[0] else None
                self._failure = self._fault_error(fault, columns[0], place)
                raise self._failure
            return array_of(values, expression.column)

        self._runner.create_function(
            name,
            (lambda one: work_out(one)) if len(kinds) == 1 else (lambda a, b: work_out(a, b)),
            ["VARCHAR" if text else kind for text, kind in zip(texts, kinds, strict=True)],
            returns,
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
        )

    def _fault_error(self, fault: Fault, column: Column, place: str | None) -> DataError:
        reason = fault.reason.removeprefix(f"{self.key}.sql: ")
        if not place:
            return DataError(f"{self.key}.sql: {reason}")
        return DataError(
            f"{place}, column {column.name}: {reason}",
            fault.hint,
            f"For rejects.max to apply, give the column a type: {column.spelling.prefix}.type."
            + column.name,
        )

    def _column_of(self, kind: str) -> Column:
        if text := self.text_of(kind):
            return text.column
        nothing = self._typer.sql(f"select null::{kind}").to_arrow_table().column(0)
        return Column("", series_of("", nothing.combine_chunks()).dtype, json=kind == "JSON")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> DonkeyError:
        if self._failure and "Python exception" in str(error):
            return self._failure
        first, *hints = f"{self.key}.sql: {_message_of(error)}".splitlines()
        if _lacks_memory(error):
            return DonkeyError(first, f"To allow it more, set {self.key}.memory, as in 4GB.")
        if str(error).startswith("IO Error"):
            return DonkeyError(first, "A query spills to TMPDIR.")
        if isinstance(error, duckdb.BinderException):
            return ColumnError(first, *map(str.strip, hints[:2]))
        return ConfigError(first, *hints) if isinstance(error, WRONG_QUERY) else DataError(first)


def _lacks_memory(error: Exception) -> bool:
    return str(error).startswith("Out of Memory")


def _message_of(error: Exception) -> str:
    """Less the excerpt of the rewritten SQL, and advice on settings that a job can't change."""
    message = re.split(r"\n+LINE \d+:| Use TRY\(", str(error))[0]
    return re.sub(r"^[\w ]+ Error: ", "", message)


def _zone_name(name: str) -> str:
    zone = zone_of(name)
    # DuckDB would drop the minutes of UTC+05:30.
    return str(zone) if zone.utcoffset(None) is None else str(zone).replace("UTC", "GMT")
