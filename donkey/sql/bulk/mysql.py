"""Writing to MySQL and MariaDB, by LOAD DATA LOCAL where that is allowed."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import polars as pl
import sqlalchemy as sa

from donkey.core.errors import DonkeyError
from donkey.sql.bulk.loader import Call, Loader
from donkey.sql.bulk.mysql_columns import read_columns
from donkey.sql.bulk.mysql_rollback import RollbackCheck
from donkey.sql.connection import driver_error
from donkey.sql.copy_text import FormattedRows, format_rows
from donkey.sql.databases.mysql import Mysql
from donkey.sql.dialects import Table
from donkey.sql.stored import StoredColumn, StoredTable
from donkey.types.names import TIMESTAMP

PACKET_BYTES = 128 * 1024
SCRIPT_CHARACTERS = 250_000
LOCAL_DATA_IS_OFF = (1148, 3948, 4166)
ROW_TOO_LARGE = 1118
# PyMySQL joins the rows of an insert into one statement, but can't fill what follows them.
ONLY_ROWS_VARY = re.compile(
    r"(?i)(insert|replace)\b[^%]*\bvalues?\s*\(\s*%s\s*(,\s*%s\s*)*\)\s*(on duplicate[^%]*)?"
)


class MysqlLoader(Loader):
    connection: Mysql
    clear_stage = drop_stage = "drop temporary table if exists"

    def __init__(self, connection: Mysql) -> None:
        super().__init__(connection)
        self._loads_data = connection.has_bulk_flags
        connection.set_session({"sql_safe_updates": "0"})

    def isolate_replace(self) -> None:
        """At a lower level, a delete does not keep others from adding rows."""
        if not self.connection.address.lent:
            self.execute_all(["rollback", self.dialect.begin_replace[0]])

    def read_columns(self, table: Table) -> dict[str, StoredColumn]:
        return read_columns(self.connection.sqlalchemy, table)

    def check_writable(self, table: Table, events: Collection[str]) -> None:
        RollbackCheck(self.connection).check_table(table, events)

    def undoes_a_load(self, table: Table) -> bool:
        return RollbackCheck(self.connection).leaves_no_trace(table)

    def create_stage(self, stage: str, query: str) -> None:
        """Some servers require a primary key. It also keeps the rows in their order."""
        # A rollback to a savepoint leaves the rows of a stage whose engine has no transactions.
        self.connection.execute(f"{self.drop_stage} {stage}")
        key = "(donkey_row bigint auto_increment primary key)"
        self.create_wide(f"create temporary table {stage} {key} as {query}")

    def create_wide(self, create: str) -> None:
        """InnoDB refuses a table whose longest row might not fit, though real rows do."""
        try:
            self.connection.execute(create)
        except sa.exc.DBAPIError as error:
            if driver_error(error).args[0] != ROW_TOO_LARGE:
                raise
            self.connection.set_session({"innodb_strict_mode": "0"})
            self.connection.execute(create)

    @contextmanager
    def _in_utc(self, stored: StoredTable, table: Table) -> Iterator[None]:
        """Only for instants: the zone also sets what `now()` gives to defaults and triggers."""
        columns = (stored.columns[name].column for name in table.columns)
        if not any(column and column.dtype == TIMESTAMP for column in columns):
            yield
            return
        ((zone,),) = self.connection.execute("select @@time_zone")
        self.connection.execute("set time_zone = '+00:00'")
        try:
            yield
        finally:
            self.connection.execute(f"set time_zone = {self.dialect.string(zone)}")

    def format_ahead(self, rows: pl.DataFrame) -> pl.DataFrame:
        return FormattedRows.of(rows) if self._loads_data else rows

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        """LOAD DATA LOCAL cuts and skips with mere warnings, so then a strict insert decides."""
        with self._in_utc(stored, table):
            if self._loads_data and rows.height > 1 and self._load_data(stored, table, rows):
                return rows.height
            marks = [self._decoding_sql(stored, name, "\0") for name in table.columns]
            sql = self.dialect.insert(table).of(marks)
            self.execute_each(self.connection.join_placeholders(sql.split("\0")), rows.rows())
        return rows.height

    def upsert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        """No trigger can skip a row here, and the server counts only the rows that it changed."""
        super().upsert(stored, table, rows)
        return rows.height

    def _load_data(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> bool:
        targets, settings = [], []
        for at, name in enumerate(table.columns):
            cell = f"@donkey_{at}"
            decoded = self._decoding_sql(stored, name, cell)
            targets.append(self.dialect.quote(name) if decoded == cell else cell)
            settings += [] if decoded == cell else [f"{self.dialect.quote(name)} = {decoded}"]
        statement = (
            f"load data local infile 'rows' into table {self.dialect.qualify(table)}"
            " character set utf8mb4 fields terminated by x'09' escaped by x'5c'"
            f" lines terminated by x'0a' ({', '.join(targets)})"
            + (f" set {', '.join(settings)}" if settings else "")
        )
        self.connection.execute("savepoint donkey_load")
        try:
            if self._send_file(statement, format_rows(rows)) == (rows.height, 0):
                return True
        except self.connection.errors as error:
            if error.args[0] not in LOCAL_DATA_IS_OFF:
                raise
            self._loads_data = False
        self.connection.execute("rollback to savepoint donkey_load")
        return False

    def _send_file(self, statement: str, data: bytes) -> tuple[int, int]:
        """Answer a LOAD DATA LOCAL with these bytes. Returns the numbers of rows and of warnings.

        PyMySQL would send any file that the server names, and has no option to limit that. So it
        is left to refuse the request, and we answer it.
        """
        driver = self.connection.driver
        with suppress(RuntimeError):
            driver.cursor().execute(statement)
            raise DonkeyError(f"{self.connection.address}: the server asked for no rows")
        for start in range(0, len(data), PACKET_BYTES):
            driver.write_packet(data[start : start + PACKET_BYTES])
        driver.write_packet(b"")
        return driver.next_result(), self.connection.execute("select @@warning_count")[0][0]

    def _decoding_sql(self, stored: StoredTable, name: str, sent: str) -> str:
        """What turns the text that was sent into the column's value."""
        column = stored.columns[name]
        if column.declared.startswith("bit"):
            return f"cast({sent} as unsigned)"
        binary = column.column and column.column.dtype == pl.Binary
        return f"unhex(substr({sent}, 3))" if binary else sent

    def upserts_at_once(self, stored: StoredTable, table: Table) -> bool:
        """The clause for conflicts can't name its key, so it is safe only where there is one."""
        return len(stored.unique_keys()) == 1 and super().upserts_at_once(stored, table)

    def on_conflict(self, table: Table) -> str:
        name, quote = self.dialect.qualify(table), self.dialect.quote
        changes = [f"{name}.{c} = s.{c}" for c in map(quote, table.updated)]
        key = f"{name}.{quote(table.keys[0])}"
        return f"on duplicate key update {', '.join(changes) or f'{key} = {key}'}"

    def update_from(self, table: Table, stage: str) -> str:
        changes = ", ".join(f"t.{c} = s.{c}" for c in map(self.dialect.quote, table.updated))
        joined = f"{stage} as s straight_join {self.dialect.qualify(table)} as t"
        return f"update {joined} on {self.same_keys(table)} set {changes}"

    def delete_from(self, table: Table, stage: str) -> str:
        joined = f"{stage} as s straight_join {self.dialect.qualify(table)} as t"
        return f"delete t from {joined} on {self.same_keys(table)}"

    def check_statement(self, sql: str, key: str) -> None:
        RollbackCheck(self.connection).check_statement(sql, key)

    def encode_parameters(self, values: pl.Series) -> pl.Series:
        return values if values.dtype == pl.Binary else self.encode(values)

    def execute_each(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        if ONLY_ROWS_VARY.fullmatch(sql):
            super().execute_each(sql, rows)
        else:
            self.execute_in_turn((sql, row) for row in rows)

    def execute_in_turn(self, calls: Iterable[Call]) -> None:
        """Many go at once, so that the server never waits for us. It stops at the first error."""
        cursor = self.connection.driver.cursor()
        if not self.connection.has_bulk_flags:
            for sql, values in calls:
                cursor.execute(sql, values)
            return
        for script in _join_statements(cursor.mogrify(sql, values) for sql, values in calls):
            cursor.execute(script)
            while cursor.nextset():
                pass


def _join_statements(statements: Iterable[str]) -> Iterator[str]:
    script: list[str] = []
    size = 0
    for statement in statements:
        if script and size + len(statement) > SCRIPT_CHARACTERS:
            yield ";".join(script)
            script, size = [], 0
        script.append(statement)
        size += len(statement)
    if script:
        yield ";".join(script)


LOADER = MysqlLoader
