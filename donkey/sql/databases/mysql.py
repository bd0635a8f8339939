"""MySQL and MariaDB, through PyMySQL or another of SQLAlchemy's drivers."""

import re
import ssl
from collections.abc import Generator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import polars as pl

from donkey.core.errors import ConfigError, needing
from donkey.core.schema import Column
from donkey.sql.address import Address
from donkey.sql.connection import Cause, Connection, Purpose, cause_of
from donkey.sql.copy_text import parse_rows
from donkey.sql.databases.mysql_rows import MOST_ESCAPED_BYTES, RowFormat, column_of, probe_column
from donkey.sql.dialects import Table
from donkey.sql.results import (
    FIRST_ROWS,
    Bound,
    Chunk,
    Result,
    estimate_bytes,
    next_size,
    wrap_query,
)
from donkey.sql.structure.reflection import reflect_primary_key
from donkey.types.names import DATETIME, TIMESTAMP

SETTINGS = {
    "sql_mode": "concat(@@sql_mode, ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')",
    # A slow Spitter keeps the server waiting to send.
    "net_write_timeout": "86400",
    "sql_select_limit": str(2**64 - 1),
}
SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
# By error number, where the SQLSTATE says too little or the driver hides it.
CAUSES = {
    (1265, 1292, 1364, 1366, 1367, 1416, 1526, 1644, 1118, 3819, 4025): Cause.ROWS,
    (1040, 1203, 1205, 1213, 1020): Cause.TRANSIENT,
    (1043, 1047, 1153): Cause.OTHER,
    (0, 1053, 1152, 1158, 1159, 1160, 1161, 1927, 2002, 2003, 2006, 2013, 4031): Cause.CONNECTION,
    (1044, 1045, 1049, 1052, 1054, 1058, 1130, 1136, 1142, 1143, 1222, 1241): Cause.JOB,
    (1290, 1524, 1698, 1792, 1906, 3105): Cause.JOB,
}
WRONG_CERTIFICATE = "[SSL: CERTIFICATE_VERIFY_FAILED]"
TOO_LONG = 1301
ROW_BYTES = 100  # What Python adds to a row's cells.
# A row's number in a batch would only mislead.
ROW_NUMBER = re.compile(r" at row \d+$")

FEW_ROWS = 1000
MOST_JOINED_BYTES = 8_000_000
ENGINE = """
select distinct engine from information_schema.tables
where table_schema = coalesce(:schema, database()) and table_name = :name"""

ORDERED = re.compile(r"\border\b", re.IGNORECASE)
# Without it, MariaDB ignores the `order by` of a query that stands inside another.
# With it, the server first copies the result, so it is used only where there may be an order.
KEEP_THE_ORDER = "rownum() > 0"
IS_ZONED = "if(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone) not in ('UTC', '+00:00')"
# A later instant shows an earlier clock once summer time has ended.
EARLIEST_CLOCK = "convert_tz({}, '+00:00', @@time_zone) - interval 2 hour"


class Mysql(Connection):
    _format: RowFormat
    """For the query that was last described."""
    _id: int
    """The session's, for `cancel`."""

    def __init__(self, address: Address, purpose: Purpose) -> None:
        if address.url.drivername.endswith("+pymysql"):
            with needing("mysql"):
                import pymysql  # noqa: F401
        super().__init__(address, purpose)
        self.has_bulk_flags = (
            self.is_private and self.engine.driver == "pymysql" and purpose != "read"
        )
        """Whether it may send LOAD DATA LOCAL, and several statements at once."""

    def adjust_arguments(self, names: list[Any], options: dict[str, Any]) -> None:
        if self.engine.driver in ("pymysql", "mysqldb"):
            # With `local_infile` off, the driver opens no file, whichever the server asks for.
            options.update(charset="utf8mb4", local_infile=False)
        if self.engine.driver == "pymysql":
            from pymysql.constants import CLIENT

            options["password"] = options.get("password", "").encode()
            if self.has_bulk_flags:
                options["client_flag"] |= CLIENT.LOCAL_FILES | CLIENT.MULTI_STATEMENTS
            self._adjust_tls(options)

    def _adjust_tls(self, options: dict[str, Any]) -> None:
        """Left to itself, PyMySQL would take `false` for true, and drop some of the checks."""

        def pop_switch(name: str, default: bool) -> bool:
            text = str(options.pop(name, default)).lower()
            if text not in SWITCHES:
                raise ConfigError(f"{self.address}: the URL's {name} is neither true nor false")
            return SWITCHES[text]

        files = options.pop("ssl", {})
        password = options.pop("ssl_key_password", None)
        checks_name = pop_switch("ssl_verify_identity", files.get("check_hostname", False))
        verifies = pop_switch("ssl_verify_cert", "ca" in files or "capath" in files) or checks_name
        options["ssl_disabled"] = pop_switch("ssl_disabled", False)
        if options["ssl_disabled"] or not (files or verifies):
            return
        try:
            context = ssl.create_default_context(cafile=files.get("ca"), capath=files.get("capath"))
            if "cert" in files:
                context.load_cert_chain(files["cert"], files.get("key"), password)
            if "cipher" in files:
                context.set_ciphers(files["cipher"])
        except OSError as error:
            reason = error.strerror
            raise ConfigError(f"ssl_ca, ssl_cert or ssl_key can't be read: {reason}") from error
        # The certificates that MySQL makes for itself fail Python 3.13's strict checks.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.check_hostname = checks_name
        context.verify_mode = ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE
        options["ssl"] = context

    def begin(self) -> None:
        super().begin()
        # Unlike `begin`, this outlasts the commit that making a table brings.
        self.set_session(SETTINGS if self.is_nested else SETTINGS | {"autocommit": "0"})
        if self.purpose == "read" and not (self.is_nested or self.has_snapshot):
            self.execute("start transaction read only")

    def take_snapshot(self, *, is_new: bool) -> bool:
        if not is_new:
            return self._repeats_reads()
        self.execute("rollback")  # The level can be set only between transactions.
        self.execute("set transaction isolation level repeatable read")
        self.execute("start transaction read only, with consistent snapshot")
        return True

    def _repeats_reads(self) -> bool:
        return self.sqlalchemy.get_isolation_level() in ("REPEATABLE READ", "SERIALIZABLE")

    def set_session(self, settings: dict[str, str]) -> None:
        """Set variables, to values given as SQL, until our work ends."""
        (values,) = self.execute(f"select {', '.join(f'@@{name}' for name in settings)} limit 1")
        before = (self.dialect.string(v) if isinstance(v, str) else v for v in values)
        self.resets.append(_set_statement(dict(zip(settings, before, strict=True))))
        self.execute(_set_statement(settings))

    def allow_deep_recursion(self) -> None:
        """MySQL's own limit is 1,000 steps, at which MariaDB stops with only a warning."""
        limit = "max_recursive_iterations" if self.is_mariadb else "cte_max_recursion_depth"
        self.set_session({limit: str(2**32 - 1)})

    def diagnose_driver(self, error: BaseException) -> tuple[Cause, str]:
        number, words = error.args[:2] if len(error.args) > 1 else (None, str(error))
        if WRONG_CERTIFICATE in words:
            return Cause.JOB, words
        cause = next((cause for numbers, cause in CAUSES.items() if number in numbers), None)
        cause = cause or cause_of(getattr(error, "sqlstate", None) or "")
        words = ROW_NUMBER.sub("", words) or "the connection is lost"
        return cause or super().diagnose_driver(error)[0], words

    def describe(self, query: str) -> list[Column]:
        """Drivers don't tell which columns are binary or unsigned, so a row of nulls is asked."""
        empty = wrap_query(query, "*", limit=0)
        with self.run(empty) as result:
            fields: Sequence[Any] = result.cursor.description
        probes = ", ".join(map(probe_column, fields))
        session = f"connection_id(), {IS_ZONED}, @@max_allowed_packet"
        sql = f"select {probes}, {session} from (select 1) one left join ({empty}) q on true"
        with self.run(sql) as result:
            probed = result.cursor.description[: len(fields)]
            row: Sequence[Any] = result.one()
        *answers, self._id, is_zoned, most_bytes = row
        charsets = [answer if isinstance(answer, str) else "binary" for answer in answers]
        columns = list(map(column_of, fields, probed, charsets))
        # Escapes may double a value's length.
        share = min(most_bytes // len(fields) // 2, MOST_ESCAPED_BYTES)
        long = frozenset(
            column.name
            for column, (_, _, _, length, *_) in zip(columns, fields, strict=True)
            if column.dtype in (pl.String, pl.Binary) and not 0 <= length <= share
        )
        by_name = dict(zip((column.name for column in columns), charsets, strict=True))
        self._format = RowFormat(by_name, long, bool(is_zoned))
        return columns

    def as_verbatim(self, column: Column) -> Column:
        """A date may be zero, a time may pass 24 hours, and a boolean is any small number."""
        if column.dtype == pl.Boolean:
            return Column(column.name, pl.Int64(), verbatim=True)
        is_clock = column.dtype in (pl.Date, pl.Time, DATETIME)
        return Column(column.name, untyped=True, verbatim=True) if is_clock else column

    def select(
        self, query: str, columns: Sequence[Column], bound: Bound | None, limit: int | None
    ) -> Result:
        conditions, values = [], []
        if bound:
            is_instant = bound.value.dtype == TIMESTAMP
            values = list(bound.value.dt.replace_time_zone(None) if is_instant else bound.value)
            value = EARLIEST_CLOCK.format("\0") if self._format.is_zoned and is_instant else "\0"
            conditions.append(self.not_below(bound, value))
        if self.is_mariadb and (ORDERED.search(query) or (not bound and self._names_a_view(query))):
            conditions.append(KEEP_THE_ORDER)
        sql = wrap_query(query, self._format.format_cells(columns), " and ".join(conditions), limit)
        sql = self.join_placeholders(sql.rsplit("\0", 1)) if bound else sql
        return Result(columns, self._stream_rows(sql, values, columns))

    def select_table(
        self, table: Table, query: str, columns: Sequence[Column], order: str
    ) -> Result:
        """A driver's time also goes by the row, so the server joins those of each range of ids."""
        if not (key := self._find_range_key(table, columns)):
            return super().select_table(table, query, columns, order)
        self.set_session({"group_concat_max_len": str(MOST_JOINED_BYTES)})
        return Result(columns, self._stream_ranges(table, self.dialect.quote(key), columns, order))

    def _find_range_key(self, table: Table, columns: Sequence[Column]) -> str | None:
        """The integer that leads the primary key, if several queries see one state of the table."""
        name = self.dialect.qualify(table)
        integers = [column.name for column in columns if column.dtype.is_integer()]
        key = next(iter(reflect_primary_key(self, table)), None)
        is_worthwhile = (
            key in integers
            and self.execute(f"select 1 from {name} limit 1 offset {FEW_ROWS}")
            and self.execute(ENGINE, schema=table.schema, name=table.name) == [("InnoDB",)]
            and (self.has_snapshot or self._repeats_reads())
        )
        return key if is_worthwhile else None

    def _stream_ranges(
        self, table: Table, key: str, columns: Sequence[Column], order: str
    ) -> Generator[Chunk]:
        rows = f"from {self.dialect.qualify(table)} force index (primary) where"
        joined = f"group_concat({self._format.format_line(columns)}{order} separator x'')"
        size, after = FEW_ROWS, "true"
        while after:
            # `+ 0` makes a number of a `bit`.
            last = self.execute(f"select {key} + 0 {rows} {after} order by {key} limit {size}, 1")
            within = f"{rows} {after}" + (f" and {key} <= {last[0][0]}" if last else "")
            after = f"{key} > {last[0][0]}" if last else ""
            ((count, lines),) = self.execute(f"select count(*), {joined} {within}")
            is_cut = self.execute("select @@warning_count")[0][0]
            # To sort lines, MariaDB may cut them to their declared width, with no warning.
            if lines and not is_cut and lines.count(b"\n") == count:
                yield count, partial(parse_rows, lines, columns)
                size = next_size(size, len(lines))
            else:
                cells = self._format.format_cells(columns)
                yield from self._stream_rows(f"select {cells} {within}{order}", (), columns)
                size = max(size // 2, FEW_ROWS)

    def _names_a_view(self, query: str) -> bool:
        """A view may have an order of its own."""
        with self.catalog.inspect() as inspector:
            return any(name in query for name in inspector.get_view_names())

    def _stream_rows(
        self, sql: str, values: Sequence[object], columns: Sequence[Column]
    ) -> Generator[Chunk]:
        """On the driver's cursor, which can't be closed once its connection is lost."""
        api, size = self.engine.dialect.loaded_dbapi, FIRST_ROWS
        unbuffered = [api.cursors.SSCursor] if self.engine.driver in ("pymysql", "mysqldb") else []
        cursor = self.driver.cursor(*unbuffered)
        cursor.execute(sql, values or None)
        while rows := cursor.fetchmany(size):
            cells = [list(map(itemgetter(at), rows)) for at in range(len(rows[0]))]
            try:
                yield len(rows), partial(self._format.parse_cells, cells, columns)
            except GeneratorExit:
                cursor.close()
                raise
            size = next_size(size, sum(map(estimate_bytes, cells)) + ROW_BYTES * size)
        cursor.close()
        # The server turns a value that is too long to convert into null, with only a warning.
        for _, number, words in self.execute("show warnings"):
            if number == TOO_LONG:
                raise ConfigError(f"{self.address}: {words}", "Raise max_allowed_packet.")

    def cancel(self) -> None:
        if not self.address.has_one_connection:
            with self.engine.connect() as other:
                other.exec_driver_sql(f"kill query {self._id}")


def _set_statement(settings: dict[str, Any]) -> str:
    return "set " + ", ".join(f"{name} = {value}" for name, value in settings.items())


CONNECTION = Mysql
