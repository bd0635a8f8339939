"""Reading a query or a table."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError, did_you_mean
from donkey.core.fields import Sql
from donkey.core.roles import EQUALITIES, Source
from donkey.core.schema import Column, Schema, Spelling, drop_name, fold_name, snake_case
from donkey.core.services import Cleanup, injected
from donkey.files.spooling import ObjectSpool
from donkey.slurpers.base import Input
from donkey.sql.address import Db
from donkey.sql.connection import Connection
from donkey.sql.dialects import Table
from donkey.sql.equality import ColumnEquality
from donkey.sql.results import Cells, Chunk, Result, make_readable
from donkey.sql.service import Databases
from donkey.sql.statements import code_of, statements
from donkey.sql.structure.reflection import reflect_primary_key
from donkey.sql.watermark import Since, Watermark
from donkey.subset.service import Subset
from donkey.types import convert
from donkey.types.names import with_type
from donkey.types.text import as_text

if TYPE_CHECKING:
    from donkey.subset.selection import Selection

NO_QUERY = re.compile(
    r"(insert|update|delete|merge|create|drop|alter|truncate"
    r"|call|exec|execute|show|pragma|explain)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class SqlSlurper(Input):
    """Reads a query or a table, with the types that the database gives its columns."""

    db: Db
    """The database."""
    sql: Sql | None = None
    """The query to run. It is sent to the database unchanged."""
    table: str | None = None
    """The table or view to read instead of a query, as `name` or `schema.name`."""
    inherited: bool = True
    """In PostgreSQL, whether `table` includes the rows of the tables that inherit from it."""
    order: Literal["any", "key", "full"] = "any"
    """The order of `table`'s rows: `any`, or `key` for the primary key's. `full` is like `key`,
    but sorts by all columns if there is no primary key."""
    verbatim: bool = False
    """Give the values as they are stored. `tables` sets it where the target has the same types."""
    since: Since | None = None
    """Only the rows above a watermark. `incremental.column` sets these keys."""
    databases: Databases = injected(Databases)
    subset: Subset = injected(Subset)
    cleanup: Cleanup = injected(Cleanup)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.db.address(self.prefix)
        if bool(self.sql) == bool(self.table):
            raise ConfigError(f"set either {self.prefix}.sql or {self.prefix}.table")
        if self.sql and self.order != "any":
            raise ConfigError(f"{self.prefix}.order is for a table", "Add order by to the query.")

    @contextmanager
    def read(self) -> Iterator[Source]:
        address = self.db.address(self.prefix)
        with ExitStack() as reading, closing(ObjectSpool[Chunk]()) as spool:
            connection = reading.enter_context(self.databases.reading(address))
            connection.check_exists()
            with connection.translate_errors(self._key):
                query, described = self._query(connection)
                if self.verbatim:
                    described = Schema(map(connection.as_verbatim, described))
                watermark = self._watermark(described)
                # One row past the limit shows that the limit was reached.
                limit = None if self.max_rows is None or watermark else self.max_rows + 1
                bound = watermark.bound if watermark else None
                order = self._order_by(connection, described)
                if selection := self._selection:
                    result = selection.select(connection, described.columns, order, bound)
                elif self.table and not (bound or limit):
                    table = self.find_table(connection)
                    result = connection.select_table(table, query, described.columns, order)
                else:
                    result = connection.select(query + order, described.columns, bound, limit)
            chunks: Iterable[Chunk] = self._fetch(connection, result)
            if connection.address.has_one_connection:
                # Read to the end on this thread, and leave the connection to the next part.
                for chunk in chunks:
                    spool.put(chunk)
                reading.close()
                chunks = spool
            columns = [self._as_asked(column) for column in result.columns]
            batches = self._batches(chunks, columns, watermark)
            if self.table and self.prefix == "input":
                for name in result.mixed:
                    self.report.note(f"{self.table}.{name} mixes types, and is read as text")
                pairs = zip(columns, result.columns, strict=True)
                columns = [replace(column, read_as=read) for column, read in pairs]
            schema = Schema(columns, {EQUALITIES: partial(self._equalities, query, described)})
            yield Source(schema, batches, name=self.table or "")

    @contextmanager
    def _equalities(
        self, query: str, described: Schema, asked: Collection[str]
    ) -> Iterator[dict[str, ColumnEquality]]:
        stored = {
            snake_case(name) if self.names == "snake" else name: name for name in described.names
        }
        reading = self.databases.reading(self.db.address(self.prefix))
        with reading as connection, connection.translate_errors(self._key):
            table = self.find_table(connection) if self.table else None
            own = (name for name in asked if name in stored)
            yield {name: ColumnEquality(connection, query, stored[name], table) for name in own}

    @property
    def _key(self) -> str:
        return f"{self.prefix}.{'table' if self.table else 'sql'}"

    def _query(self, connection: Connection) -> tuple[str, Schema]:
        if self.sql:
            found = statements(self.sql, connection.dialect)
            if len(found) != 1:
                raise ConfigError(f"{self._key} must be one query, and has {len(found)} statements")
            if NO_QUERY.match(code := code_of(found[0], connection.dialect)):
                raise ConfigError(
                    f"{self._key} must be a query, which {code.split()[0]} does not start",
                    "Write a select.",
                )
            return found[0], Schema(connection.describe(found[0]))
        table = self.find_table(connection)
        only = "" if self.inherited or connection.dialect.name != "postgresql" else "only "
        query = f"select * from {only}{connection.dialect.qualified(table)}"
        return query, Schema(connection.describe_table(table))

    def find_table(self, connection: Connection) -> Table:
        schema, name = self.db.split_table(self.table or "", self._key)
        if table := connection.catalog.find(schema, name):
            if self.prefix == "input":
                self.databases.source_table = self.db.address(self.prefix), table
                self.cleanup.callback(setattr, self.databases, "source_table", None)
            return table
        raise ConfigError(
            f"{self._key}: {connection.address} has no table {self.table}",
            did_you_mean(name, connection.catalog.table_names(schema)),
        )

    @property
    def _selection(self) -> "Selection | None":
        """A step's own Slurper, such as a lookup's, reads the whole table."""
        return self.subset.selections.get(self.table or "") if self.prefix == "input" else None

    def _order_by(self, connection: Connection, described: Schema) -> str:
        if self.order == "any":
            return ""
        dialect = connection.dialect
        terms = list(
            map(dialect.quoted, reflect_primary_key(connection, self.find_table(connection)))
        )
        if not terms and self.order == "full":
            # Some of PostgreSQL's types have no order, and MySQL's collations leave ties.
            text = {"postgresql": "cast({} as text)", "mysql": "cast({} as binary)"}.get(
                dialect.name
            )
            terms = [
                (text if text and c.dtype == pl.String else "{}").format(dialect.quoted(c.name))
                for c in described
            ]
        return f" order by {', '.join(terms)}" if terms else ""

    def _later_name(self, column: Column) -> str:
        return fold_name(snake_case(column.name) if self.names == "snake" else column.name)

    def _column_option(self, option: str, column: Column) -> str | None:
        stated = {fold_name(name): value for name, value in getattr(self, option).items()}
        return stated.get(self._later_name(column))

    def _as_asked(self, column: Column) -> Column:
        """A column with a stated type comes as text, so that its own type refuses no value."""
        stated = self._column_option("type", column)
        if stated and column.dtype != pl.Binary and not column.json:
            loose = (
                self.db.address(self.prefix).dialect_name == "sqlite" or column.dtype == pl.Boolean
            )
            wanted = with_type(column, stated, f"{self.prefix}.type.{column.name}").dtype
            if loose or (wanted == pl.String and column.dtype in (pl.Date, pl.Time)):
                return Column(column.name, untyped=True)
        return column

    def _watermark(self, described: Schema) -> Watermark | None:
        if self.since is None:
            return None
        self.progress.cut_short = True
        name = self.since.column
        renamed = [column for column in described if self._later_name(column) == fold_name(name)]
        column = renamed[0] if len(renamed) == 1 else described.require(name, "incremental.column")
        spelling = Spelling(
            self._column_option("format", column), self.timezone, self.decimal, self.thousands
        )
        return Watermark(self.since, replace(column, spelling=spelling))

    def _fetch(self, connection: Connection, result: Result) -> Iterator[Chunk]:
        with connection.translate_errors(self._key):
            yield from connection.fetch(result.chunks)

    def _batches(
        self, chunks: Iterable[Chunk], columns: Sequence[Column], watermark: Watermark | None
    ) -> Iterator[Callable[[], Batch]]:
        source, first = self.table or self._key, 1
        for count, cells in chunks:
            yield partial(self._batch, cells, columns, watermark, source, first)
            first += count

    def _batch(
        self,
        cells: Callable[[], Cells],
        columns: Sequence[Column],
        watermark: Watermark | None,
        source: str,
        first: int,
    ) -> Batch:
        fetched, faults = self._selection.sift(*cells()) if self._selection else cells()
        raw = pl.DataFrame([v.alias(c.name) for v, c in zip(fetched, columns, strict=True)])
        converted = []
        for values, column in zip(raw, columns, strict=True):
            values, found = self._convert_column(values, column)
            converted.append(values)
            faults = found | faults
        batch = Batch.of(make_readable(raw), source, first).with_rows(pl.DataFrame(converted))
        return watermark.filter_rows(batch, faults) if watermark else batch.reject(faults)

    def _convert_column(
        self, values: pl.Series, column: Column
    ) -> tuple[pl.Series, dict[int, Fault]]:
        name, values = values.name, drop_name(values)
        if self.null and column.dtype != pl.String and values.dtype in (pl.String, pl.Date):
            values = values.set(as_text(values).is_in(self.null).fill_null(False), None)
        if values.dtype == column.dtype:
            return values.alias(name), {}
        typed_values, faults = convert(values, Column(column.name, values.dtype), column)
        for at, fault in faults.items():
            text = as_text(values.slice(at, 1))[0]
            hint = f"If it means null, set {self.prefix}.null={text}"
            if column.dtype == pl.Boolean and text.lstrip("-").isdigit():
                hint = f"To read it as a number, set {self.prefix}.type.{column.name}=long"
            elif column.dtype in (pl.Date, pl.Time):
                hint += f"; to keep it, {self.prefix}.type.{column.name}=string"
            elif not text.startswith("0000-00-00"):
                hint += f"; or else cast the column to text in {self.prefix}.sql."
            faults[at] = replace(fault, hint=hint)
        return typed_values, faults
