"""MySQL and MariaDB, through PyMySQL."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.extras import needing
from donkey.core.schema import Column
from donkey.sql.blame import Blame, blame_of
from donkey.sql.connection import Call, Connection, Purpose, connect
from donkey.sql.databases import mysql_catalog as catalog
from donkey.sql.databases import tabbed
from donkey.sql.dialects import Table, dialect_named
from donkey.sql.packing import form_of
from donkey.sql.queries import Bound, Result, narrowed
from donkey.sql.stored import StoredTable, grouped
from donkey.types.names import TIMESTAMP

with needing("mysql"):
    import pymysql

    from donkey.sql.databases.mysql_wire import Driver

SETTINGS = (
    "set sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'),"
    # A slow Spitter keeps the server waiting to send.
    " net_write_timeout = 86400"
)
# By error number, where the SQLSTATE says too little.
BLAMES = {
    (1265, 1292, 1364, 1366, 1367, 1416, 1526, 1644, 1118, 3819): Blame.ROWS,
    (1040, 1203, 1205, 1213, 1020): Blame.MOMENT,
    (1043, 1047, 1153): Blame.OTHER,
    (0, 1053, 1152, 1158, 1159, 1160, 1161, 1927, 2002, 2003, 2006, 2013, 4031): Blame.CONNECTION,
    (1052, 1058, 1130, 1136, 1222, 1241, 1698, 1290, 1792, 3105, 1906): Blame.JOB,
}
CANNOT_CONNECT, WRONG_CERTIFICATE = 2003, "[SSL: CERTIFICATE_VERIFY_FAILED]"
LOCAL_DATA_IS_OFF = (1148, 3948, 4166)
# PyMySQL joins the rows of an insert into one statement, but can't fill what follows them.
ONLY_ROWS_VARY = re.compile(
    r"(?i)(insert|replace)\b[^%]*\bvalues?\s*\(\s*%s\s*(,\s*%s\s*)*\)\s*(on duplicate[^%]*)?"
)
# A row's number in a batch would only mislead.
ROW_NUMBER = re.compile(r" at row \d+$")
ORDERED = re.compile(r"\border\b", re.IGNORECASE)
# Without it, MariaDB ignores the `order by` of a query that stands inside another.
KEEP_THE_ORDER = "rownum() > 0"
IS_IN_UTC = (
    "select if(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone) in ('UTC', '+00:00')"
)
CLOCK_IN_UTC = (
    "if(unix_timestamp({0}) > 0,"
    " timestamp '1970-01-01 00:00:00' + interval unix_timestamp({0}) second, {0})"
)
# A later instant shows an earlier clock once summer time has ended.
EARLIEST_CLOCK = "convert_tz({}, '+00:00', @@time_zone) - interval 2 hour"


class Mysql(Connection):
    dialect = dialect_named("mysql")
    errors = (pymysql.Error,)
    clear_stage = "drop temporary table if exists"
    driver: Driver

    def open(self, purpose: Purpose) -> None:
        self._made: list[Table] = []
        self._loads_data = True
        self.driver = Driver(self.address, writes=purpose != "read")
        self.execute(SETTINGS)

    def diagnosis(self, error: BaseException) -> tuple[Blame, str]:
        number, words = error.args if len(error.args) == 2 else (None, str(error))
        if number == CANNOT_CONNECT and WRONG_CERTIFICATE in words:
            return Blame.JOB, words
        state = getattr(error, "sqlstate", None) or ""
        blames = (blame for numbers, blame in BLAMES.items() if number in numbers)
        blame = next(blames, blame_of(state)) or Blame.OTHER
        return blame, ROW_NUMBER.sub("", words) or "the connection is lost"

    def close(self) -> None:
        self.driver.hang_up()
        for table in self._made:
            with suppress(Exception), closing(connect(self.address)) as other:
                # Rows that someone else has put there since are theirs to keep.
                if not other.execute(f"select 1 from {self.dialect.qualified(table)} limit 1"):
                    other.execute(f"drop table {self.dialect.qualified(table)}")

    def begin(self) -> None:
        """Unlike `begin`, this outlasts the commit that making a table brings."""
        self.execute("set autocommit = 0")

    def keep_tables(self) -> None:
        self._made = []

    def table_names(self, schema: str | None) -> Sequence[Sequence[Any]]:
        return self.execute(catalog.TABLES, [schema])

    def reflect(self, table: Table) -> StoredTable:
        name = [table.schema, table.name]
        found = self.execute(catalog.COLUMNS, name)
        columns = {row[0]: catalog.stored_column(*row) for row in found}
        keys = grouped(self.execute(catalog.UNIQUE_KEYS, name))
        computed = [column for (column,) in self.execute(catalog.COMPUTED, name)]
        return StoredTable(table, columns, keys, computed=computed)

    def undoes_a_load(self, table: Table) -> bool:
        return not self.execute(catalog.LEAVES_TRACES, [table.schema, table.name] * 2)

    def cascades(self, table: Table) -> list[Table]:
        found = self.execute(catalog.CASCADES, [table.schema, table.name])
        return [Table(child, [column], schema=schema) for schema, child, column in found]

    def create(self, table: Table, columns: Sequence[Column]) -> None:
        super().create(table, columns)
        self._made.append(table)

    def check_writable(self, stored: StoredTable) -> None:
        table = stored.table
        for (engine,) in self.execute(catalog.CANNOT_ROLL_BACK, [table.schema, table.name]):
            raise ConfigError(
                f"{table.name} is a {engine} table, in which a failed load could not be undone",
                f"Convert it: alter table {self.dialect.quoted(table.name)} engine = InnoDB",
            )

    @contextmanager
    def _in_utc(self, stored: StoredTable, table: Table) -> Iterator[None]:
        """Only for instants: the zone also sets what `now()` gives to defaults and triggers."""
        columns = (stored.columns[name].column for name in table.columns)
        if not any(column and column.dtype == TIMESTAMP for column in columns):
            yield
            return
        self.execute("set @donkey_zone = @@time_zone, time_zone = '+00:00'")
        try:
            yield
        finally:
            self.execute("set time_zone = @donkey_zone")

    def pack(self, rows: pl.DataFrame) -> bytes:
        return tabbed.text_of(rows)

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> None:
        """LOAD DATA LOCAL cuts and skips with mere warnings, so then a strict insert decides."""
        with self._in_utc(stored, table):
            if self._loads_data and rows.height > 1 and self._loaded(stored, table, rows):
                return
            marks = [self._decoded(stored, name, "%s") for name in table.columns]
            statement = self.dialect.insert(table)
            statement = replace(statement, head=statement.head.replace("%", "%%"))
            self.execute_each(statement.of(marks), rows.rows())

    def _loaded(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> bool:
        targets, settings = [], []
        for at, name in enumerate(table.columns):
            cell = f"@donkey_{at}"
            decoded = self._decoded(stored, name, cell)
            targets.append(self.dialect.quoted(name) if decoded == cell else cell)
            settings += [] if decoded == cell else [f"{self.dialect.quoted(name)} = {decoded}"]
        statement = (
            f"load data local infile 'rows' into table {self.dialect.qualified(table)}"
            " character set utf8mb4 fields terminated by x'09' escaped by x'5c'"
            f" lines terminated by x'0a' ({', '.join(targets)})"
            + (f" set {', '.join(settings)}" if settings else "")
        )
        self.execute("savepoint donkey_load")
        try:
            if self.driver.load(statement, form_of(rows, self.pack)) == (rows.height, 0):
                return True
        except pymysql.Error as error:
            if error.args[0] not in LOCAL_DATA_IS_OFF:
                raise
            self._loads_data = False
        self.execute("rollback to savepoint donkey_load")
        return False

    def _decoded(self, stored: StoredTable, name: str, sent: str) -> str:
        """What turns the text that was sent into the column's value."""
        column = stored.columns[name]
        if column.declared.startswith("bit"):
            return f"cast({sent} as unsigned)"
        binary = column.column and column.column.dtype == pl.Binary
        return f"unhex(substr({sent}, 3))" if binary else sent

    def upserts_at_once(self, stored: StoredTable, table: Table) -> bool:
        """The clause for conflicts can't name its key, so it is safe only where there is one."""
        return len(stored.unique_keys) == 1 and super().upserts_at_once(stored, table)

    def on_conflict(self, table: Table) -> str:
        name, quoted = self.dialect.qualified(table), self.dialect.quoted
        changes = [f"{name}.{c} = s.{c}" for c in map(quoted, table.updated)]
        key = f"{name}.{quoted(table.keys[0])}"
        return f"on duplicate key update {', '.join(changes) or f'{key} = {key}'}"

    def update_from(self, table: Table, stage: str) -> str:
        changes = ", ".join(f"t.{c} = s.{c}" for c in map(self.dialect.quoted, table.updated))
        joined = f"{stage} as s straight_join {self.dialect.qualified(table)} as t"
        return f"update {joined} on {self.same_keys(table)} set {changes}"

    def clear(self, table: Table) -> None:
        """MySQL checks row by row, so rows that refer to each other can't be deleted together."""
        try:
            super().clear(table)
        except pymysql.IntegrityError:
            found = self.execute(catalog.REFERRING, [table.schema, table.name])
            own = [name for *child, name in found if child == [table.schema, table.name]]
            if not own:
                raise
            nulls = ", ".join(f"{name} = null" for name in map(self.dialect.quoted, own))
            self.execute(f"update {self.dialect.qualified(table)} set {nulls}")
            super().clear(table)

    def delete_from(self, table: Table, stage: str) -> str:
        joined = f"{stage} as s straight_join {self.dialect.qualified(table)} as t"
        return f"delete t from {joined} on {self.same_keys(table)}"

    @contextmanager
    def staged(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> Iterator[str]:
        # A rollback to a savepoint leaves the rows of a stage whose engine has no transactions.
        for stage in self._stages.values():
            self.execute(f"{self.clear_stage} {stage}")
        with super().staged(stored, table, rows) as stage:
            yield stage

    def with_marks(self, between: Sequence[str]) -> str:
        return "%s".join(sql.replace("%", "%%") for sql in between)

    def parameters(self, values: pl.Series) -> pl.Series:
        return values if values.dtype == pl.Binary else self.sendable(values)

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        if ONLY_ROWS_VARY.fullmatch(sql):
            super().execute_each(sql, rows)
        else:
            self.execute_in_turn((sql, row) for row in rows)

    def execute_in_turn(self, calls: Iterable[Call]) -> None:
        self.driver.run_together(calls)

    def describe(self, query: str) -> list[Column]:
        self.execute("set session transaction read only")
        return [catalog.column_of(f) for f in self.driver.fields(narrowed(query, "*", limit=0))]

    def select(
        self, query: str, columns: Sequence[Column], bound: Bound | None, limit: int | None
    ) -> Result:
        """The session keeps its zone, on which the query's meaning may depend."""
        zoned = not self.execute(IS_IN_UTC)[0][0]
        cells = [self._as_read(column, zoned) for column in columns]
        conditions = []
        if bound:
            value = self.driver.escape(self.parameters(bound.value)[0])
            if zoned and bound.value.dtype == TIMESTAMP:
                value = EARLIEST_CLOCK.format(value)
            conditions.append(f"({self.not_below(bound, value)})")
        # A query inside another may be run less well, so it stands there only where it must.
        if bound or cells != [self.dialect.quoted(column.name) for column in columns]:
            if "MariaDB" in self.driver.get_server_info() and ORDERED.search(query):
                conditions.append(KEEP_THE_ORDER)
            query = narrowed(query, ", ".join(cells), " and ".join(conditions))
        return Result(columns, self.driver.stream(query))

    def _as_read(self, column: Column, zoned: bool) -> str:
        name = self.dialect.quoted(column.name)
        if column.dtype == pl.Float32:
            return f"{name} + 0e0"  # A float is sent with only 6 digits, and a double with all.
        return CLOCK_IN_UTC.format(name) if zoned and column.dtype == TIMESTAMP else name


CONNECTION = Mysql
