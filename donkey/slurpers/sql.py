"""Reading a query or a table. Any job may ask if it has this Slurper, so SQLAlchemy comes late."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

import polars as pl

from donkey.core.batch import Batch, Fault, positions
from donkey.core.errors import ConfigError, did_you_mean
from donkey.core.fields import Sql
from donkey.core.roles import EQUALITIES, Source
from donkey.core.schema import Column, Schema, Spelling, drop_name, fold_name, snake_case
from donkey.core.services import Cleanup, injected
from donkey.files.spooling import ObjectSpool
from donkey.slurpers.base import Input
from donkey.sql.address import Address, Db
from donkey.sql.dialects import Dialect, Table
from donkey.sql.results import Cells, Chunk, FetchedRows, Result
from donkey.sql.service import Databases
from donkey.sql.statements import code_of, split_statements
from donkey.sql.table_set import TableSet
from donkey.sql.watermark import Since, Watermark
from donkey.subset.service import Subset
from donkey.types import convert
from donkey.types.names import with_type
from donkey.types.text import as_text

if TYPE_CHECKING:
    from donkey.sql.connection import Connection
    from donkey.sql.equality import ColumnEquality
    from donkey.subset.selection import Selection

NO_QUERY = re.compile(
    r"(insert|update|delete|merge|create|drop|alter|truncate"
    r"|call|exec|execute|show|pragma|explain)\b",
    re.IGNORECASE,
)
# Some of PostgreSQL's types have no order, and MySQL's collations leave ties.
SORTABLE_TEXT = {"postgresql": "cast({} as text)", "mysql": "cast({} as binary)"}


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
    """Pass values on unconverted. `tables` does so if the target has the same types."""
    since: Since | None = None
    """Only the rows above a watermark. `incremental.column` sets these keys."""
    databases: Databases = injected(Databases)
    subset: Subset = injected(Subset)
    table_set: TableSet = injected(TableSet)
    cleanup: Cleanup = injected(Cleanup)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.db.address(self.prefix)
        if bool(self.sql) == bool(self.table):
            raise ConfigError(f"set either {self.prefix}.sql or {self.prefix}.table")
        if self.sql and self.order != "any":
            raise ConfigError(f"{self.prefix}.order is for a table", "Add order by to the query.")

    @cached_property
    def address(self) -> Address:
        return self.db.address(self.prefix)

    @contextmanager
    def read(self) -> Iterator[Source]:
        with ExitStack() as reading, closing(ObjectSpool[Chunk]()) as spool:
            connection = reading.enter_context(self.databases.reading(self.address))
            connection.check_exists()
            with connection.translate_errors(self._key):
                table = self.find_table(connection) if self.table else None
                query, described = self._describe(connection, table)
                watermark = self._watermark(described)
                result = self._select(connection, table, query, described, watermark)
            chunks: Iterable[Chunk] = self._fetch(connection, result)
            if connection.address.has_one_connection:
                # Read to the end on this thread, and leave the connection to the next part.
                for chunk in chunks:
                    spool.put(chunk)
                reading.close()
                chunks = spool
            columns = [self._as_asked(column) for column in result.columns]
            batches = self._batches(chunks, columns, watermark)
            if table and self.prefix == "input":
                self.databases.source_table = self.address, table
                self.cleanup.callback(setattr, self.databases, "source_table", None)
                for name in result.mixed:
                    self.report.note(f"{self.table}.{name} mixes types, and is read as text")
                pairs = zip(columns, result.columns, strict=True)
                columns = [replace(column, read_as=read) for column, read in pairs]
            equalities = partial(self._equalities, table, query, described)
            schema = Schema(columns, {EQUALITIES: equalities})
            yield Source(schema, batches, name=self.table or "", is_small=result.is_small)

    def find_table(self, connection: Connection) -> Table:
        schema, name = self.db.split_table(self.table or "", self._key)
        if table := connection.catalog.find(schema, name):
            return table
        raise ConfigError(
            f"{self._key}: {connection.address} has no table {self.table}",
            did_you_mean(name, connection.catalog.table_names(schema)),
        )

    @property
    def _key(self) -> str:
        return f"{self.prefix}.{'table' if self.table else 'sql'}"

    def _describe(self, connection: Connection, table: Table | None) -> tuple[str, Schema]:
        """The query, and its columns."""
        if table:
            only = "" if self.inherited or connection.dialect.name != "postgresql" else "only "
            query = f"select * from {only}{connection.dialect.qualify(table)}"
            columns = connection.describe_table(table)
        else:
            query = self._parse_query(connection.dialect)
            columns = connection.describe(query)
        is_verbatim = self.verbatim or self.table_set.current in self.table_set.verbatim
        return query, Schema(map(connection.as_verbatim, columns) if is_verbatim else columns)

    def _parse_query(self, dialect: Dialect) -> str:
        found = split_statements(self.sql or "", dialect)
        if len(found) != 1:
            raise ConfigError(f"{self._key} must be one query, and has {len(found)} statements")
        if NO_QUERY.match(code := code_of(found[0], dialect)):
            raise ConfigError(
                f"{self._key} must be a query, which {code.split()[0]} does not start",
                "Write a select.",
            )
        return found[0]

    def _select(
        self,
        connection: Connection,
        table: Table | None,
        query: str,
        described: Schema,
        watermark: Watermark | None,
    ) -> Result:
        # One row past the limit shows that the limit was reached.
        limit = None if self.max_rows is None or watermark else self.max_rows + 1
        bound = watermark.bound if watermark else None
        order = self._order_by(connection, table, described) if table else ""
        if selection := self._selection:
            return selection.select(connection, described.columns, order, bound)
        if table and not (bound or limit):
            return connection.select_table(table, query, described.columns, order)
        return connection.select(query + order, described.columns, bound, limit)

    @contextmanager
    def _equalities(
        self, table: Table | None, query: str, described: Schema, asked: Collection[str]
    ) -> Iterator[dict[str, ColumnEquality]]:
        from donkey.sql.equality import ColumnEquality

        stored = {self._rename(name): name for name in described.names}
        reading = self.databases.reading(self.address)
        with reading as connection, connection.translate_errors(self._key):
            own = (name for name in asked if name in stored)
            yield {name: ColumnEquality(connection, query, stored[name], table) for name in own}

    @property
    def _selection(self) -> Selection | None:
        """A step's own Slurper, such as a lookup's, reads the whole table."""
        return self.subset.selections.get(self.table or "") if self.prefix == "input" else None

    def _order_by(self, connection: Connection, table: Table, described: Schema) -> str:
        from donkey.sql.structure.reflection import reflect_primary_key

        if self.order == "any":
            return ""
        quote = connection.dialect.quote
        terms = list(map(quote, reflect_primary_key(connection, table)))
        if not terms and self.order == "full":
            text = SORTABLE_TEXT.get(connection.dialect.name, "{}")
            terms = [
                (text if c.dtype == pl.String else "{}").format(quote(c.name)) for c in described
            ]
        return f" order by {', '.join(terms)}" if terms else ""

    def _rename(self, name: str) -> str:
        """As the steps and the keys know the column."""
        return snake_case(name) if self.names == "snake" else name

    def _as_asked(self, column: Column) -> Column:
        """A column with a stated type comes as text, so that its own type refuses no value."""
        stated = self.stated_for(column.name, self.type)
        if stated and column.dtype != pl.Binary and not column.json:
            loose = self.address.dialect_name == "sqlite" or column.dtype == pl.Boolean
            wanted = with_type(column, stated, f"{self.prefix}.type.{column.name}").dtype
            if loose or (wanted == pl.String and column.dtype in (pl.Date, pl.Time)):
                return Column(column.name, untyped=True)
        return column

    def _watermark(self, described: Schema) -> Watermark | None:
        if self.since is None:
            return None
        self.progress.cut_short = True
        name = self.since.column
        renamed = [c for c in described if fold_name(self._rename(c.name)) == fold_name(name)]
        column = renamed[0] if len(renamed) == 1 else described.require(name, "incremental.column")
        format = self.stated_for(column.name, self.format)
        spelling = Spelling(format, self.timezone, self.decimal, self.thousands)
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
        fetched, faults = self._selection.filter_rows(*cells()) if self._selection else cells()
        raw = pl.DataFrame([v.alias(c.name) for v, c in zip(fetched, columns, strict=True)])
        converted = []
        for values, column in zip(raw, columns, strict=True):
            values, found = self._convert_column(values, column)
            converted.append(values)
            faults = found | faults
        batch = Batch(
            pl.DataFrame(converted), positions(raw.height), FetchedRows(source, raw, first)
        )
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
