"""Any other URL, through SQLAlchemy and plain `executemany`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

import polars as pl
import sqlalchemy as sa

from donkey.core.errors import ConfigError, describe
from donkey.core.schema import Column
from donkey.sql.blame import Blame, blame_of
from donkey.sql.connection import Connection, Purpose
from donkey.sql.databases.cells import texts_of
from donkey.sql.databases.postgresql_catalog import JSON, column_of
from donkey.sql.dialects import Table, dialect_named
from donkey.sql.dialects.base import digits_of, kind_of
from donkey.sql.queries import Bound, Cells, Chunks, Result, narrowed
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.types.names import DATETIME, MOST_DIGITS, TIMESTAMP
from donkey.types.text import as_text

CHUNK_ROWS = 5000
MARKS = {"qmark": "?", "format": "%s", "pyformat": "%s", "numeric_dollar": "${}"}
DTYPES: dict[type, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    bytes: pl.Binary(),
    date: pl.Date(),
    time: pl.Time(),
}
NEW_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "integer": sa.BigInteger(),
    "double": sa.Double(),
    "boolean": sa.Boolean(),
    "date": sa.Date(),
    "time": sa.Time(),
    "datetime": sa.DateTime(),
    "timestamp": sa.DateTime(timezone=True),
    "binary": sa.LargeBinary(),
}
KEY_CHARACTERS = 255


class Other(Connection):
    errors = (sa.exc.SQLAlchemyError,)
    driver: sa.Connection

    def open(self, purpose: Purpose) -> None:
        at = self.address
        url = sa.URL.create(
            at.scheme, at.user, at.password, at.host, at.port, at.database, at.options
        )
        self.dialect = dialect_named(at.dialect_name)
        try:
            engine = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise ConfigError(f"{at}: its driver is not installed ({describe(error)})") from error
        self.driver = engine.connect()

    def diagnosis(self, error: BaseException) -> tuple[Blame, str]:
        if not isinstance(error, sa.exc.DBAPIError):
            return Blame.JOB, str(error.args[0])
        details = error.orig.args[0] if error.orig and error.orig.args else ""
        # Some drivers give only the server's own fields, or its SQLSTATE first.
        state = details.get("C", "") if isinstance(details, dict) else str(details)[:5]
        words = details.get("M", "") if isinstance(details, dict) else str(error.orig)
        if isinstance(error, sa.exc.IntegrityError | sa.exc.DataError):
            return Blame.ROWS, words
        if blame := blame_of(state):
            return blame, words
        if error.connection_invalidated or isinstance(error, sa.exc.InterfaceError):
            return Blame.CONNECTION, words
        return Blame.JOB if isinstance(error, sa.exc.ProgrammingError) else Blame.OTHER, words

    def _run(self, sql: str, **options: Any) -> sa.CursorResult[Any]:
        return self.driver.exec_driver_sql(sql, None, {"no_parameters": True, **options})

    def execute(self, sql: str, parameters: Sequence[object] | None = None) -> list[Any]:
        result = self._run(sql)
        return list(result) if result.returns_rows else []

    def begin(self) -> None:
        """SQLAlchemy begins with the first statement."""

    def commit(self) -> None:
        self.driver.commit()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        with self.driver.begin_nested():
            yield

    def table_names(self, schema: str | None) -> Sequence[Sequence[Any]]:
        inspector = sa.inspect(self.driver)
        names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        return [(schema, name) for name in names]

    def reflect(self, table: Table) -> StoredTable:
        found = sa.Table(table.name, sa.MetaData(), schema=table.schema, autoload_with=self.driver)
        unique = sa.PrimaryKeyConstraint | sa.UniqueConstraint
        keys = [key.columns for key in found.constraints if isinstance(key, unique)]
        keys += [index.columns for index in found.indexes if index.unique]
        columns = {column.name: _stored(column) for column in found.columns}
        return StoredTable(table, columns, [frozenset(key.keys()) for key in keys])

    def cascades(self, table: Table) -> list[Table]:
        keys = sa.inspect(self.driver).get_multi_foreign_keys(table.schema)
        return [
            Table(child, key["constrained_columns"][:1], schema=schema)
            for (schema, child), its_keys in keys.items()
            for key in its_keys
            if key["referred_table"] == table.name != child
            and key.get("options", {}).get("ondelete") not in (None, "RESTRICT", "NO ACTION")
        ]

    def create(self, table: Table, columns: Sequence[Column]) -> None:
        if self.dialect.name != "ansi":
            return super().create(table, columns)
        made = (_new_column(column, column.name in table.keys) for column in columns)
        return sa.Table(table.name, sa.MetaData(), *made, schema=table.schema).create(self.driver)

    def sendable(self, values: pl.Series) -> pl.Series:
        plain = values.dtype.is_numeric() or values.dtype in (*DTYPES.values(), pl.Datetime)
        return values if plain else as_text(values)

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        head = f"{self.dialect.insert_into(table)} values ("
        self.execute_each(self.with_marks([head, *[", "] * (rows.width - 1), ")"]), rows.rows())

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        target = _clause(table)
        for at, values in enumerate(rows.iter_rows()):
            row = dict(zip(table.columns, values, strict=True))
            same = [target.c[key] == _untyped(row[key]) for key in table.keys]
            if not self.driver.scalar(sa.select(sa.func.count()).select_from(target).where(*same)):
                self.insert(stored, table, rows.slice(at, 1))
            elif table.updated:
                changes = {name: _untyped(row[name]) for name in table.updated}
                self.driver.execute(target.update().where(*same).values(changes))

    def delete(self, stored: StoredTable, table: Table, keys: pl.DataFrame) -> None:
        sql = self.dialect.delete(table, ["= \0"] * keys.width)
        self.execute_each(self.with_marks(sql.split("\0")), keys.rows())

    def with_marks(self, between: Sequence[str]) -> str:
        mark = MARKS.get(self.driver.dialect.paramstyle, ":{}")
        percent = str(sa.text("%").compile(self.driver))
        first, *rest = (sql.replace("%", percent) for sql in between)
        return first + "".join(mark.format(at) + sql for at, sql in enumerate(rest, 1))

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.driver.exec_driver_sql(sql, [tuple(row) for row in rows])

    def describe(self, query: str) -> list[Column]:
        """Drivers share no way to tell types. Where one's is unknown, values come as text."""
        with self._run(narrowed(query, "*", "1 = 0")) as result:
            names, described = result.keys(), result.cursor.description
            return [self._column_of(n, d[1]) for n, d in zip(names, described, strict=True)]

    def _column_of(self, name: str, code: object) -> Column:
        if self.dialect.name == "postgresql" and isinstance(code, int) and code not in JSON:
            return column_of(name, code, modifier=-1)
        # ODBC drivers give the class of the values.
        known = DTYPES.get(code) if isinstance(code, type) else None
        return Column(name, known) if known else Column(name, untyped=True)

    def describe_table(self, table: Table) -> list[Column]:
        return [stored.column for stored in self.reflect(table).columns.values() if stored.column]

    def select(
        self, query: str, columns: Sequence[Column], bound: Bound | None, limit: int | None
    ) -> Result:
        if bound:
            sql = self.with_marks(narrowed(query, "*", self.not_below(bound, "\0")).split("\0"))
            result = self.driver.exec_driver_sql(sql, (bound.value[0],), {"stream_results": True})
        else:
            result = self._run(query, stream_results=True)
        return Result(columns, _chunks(result))


def _chunks(result: sa.CursorResult[Any]) -> Chunks:
    def parsed(rows: Sequence[Sequence[object]]) -> Cells:
        return [texts_of(cells) for cells in zip(*rows, strict=True)], {}

    for rows in result.partitions(CHUNK_ROWS):
        yield len(rows), partial(parsed, rows)


def _clause(table: Table) -> sa.TableClause:
    return sa.table(table.name, *map(sa.column, table.columns), schema=table.schema)


def _untyped(value: object) -> sa.BindParameter[Any]:
    return sa.bindparam(None, value, sa.types.NullType())


def _stored(column: sa.Column[Any]) -> StoredColumn:
    kind: Any = column.type
    python, name = None, column.name
    with suppress(NotImplementedError):
        python = kind.python_type
    ours = Column(name, DTYPES[python]) if python in DTYPES else Column(name, untyped=True)
    limits: dict[str, Any] = {}
    if python is datetime:
        ours = Column(name, TIMESTAMP if kind.timezone else DATETIME)
        limits["second_digits"] = getattr(kind, "precision", None)
    elif python is Decimal and 0 < (kind.precision or 0) <= MOST_DIGITS:
        ours = Column(name, pl.Decimal(kind.precision, kind.scale or 0))
    elif python is Decimal:
        limits = {"numeric": True, "scale": kind.scale}
    elif python is str:
        limits["most_characters"] = getattr(kind, "length", None)
    return StoredColumn(ours, str(kind).lower(), **limits)


def _new_column(column: Column, is_key: bool) -> sa.Column[Any]:
    kind = kind_of(column)
    text = sa.Unicode(KEY_CHARACTERS) if is_key else sa.UnicodeText()
    made = sa.Numeric(*digits_of(column.dtype)) if kind == "decimal" else NEW_TYPES.get(kind, text)
    return sa.Column(column.name, made, primary_key=is_key, autoincrement=False)


CONNECTION = Other
