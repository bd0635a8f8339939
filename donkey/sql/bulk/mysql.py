"""Writing to MySQL and MariaDB, by LOAD DATA LOCAL where that is allowed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import polars as pl
import sqlalchemy as sa

from donkey.core.errors import ConfigError, DonkeyError
from donkey.sql.bulk.loader import POSITION, Call, Loader, TablesWithKeys
from donkey.sql.bulk.mysql_columns import stored_column
from donkey.sql.bulk.packing import packed_form
from donkey.sql.catalog import UNFINISHED
from donkey.sql.connection import driver_error
from donkey.sql.copy_text import format_rows
from donkey.sql.databases.mysql import Mysql
from donkey.sql.dialects import Table
from donkey.sql.dialects.mysql import DIALECT, GRANTED
from donkey.sql.statements import code_of
from donkey.sql.stored import StoredColumn, StoredTable, group_key_columns
from donkey.sql.structure.model import TableStructure
from donkey.types.names import TIMESTAMP

PACKET_BYTES = 128 * 1024
SCRIPT_CHARACTERS = 250_000
LOCAL_DATA_IS_OFF = (1148, 3948, 4166)
# PyMySQL joins the rows of an insert into one statement, but can't fill what follows them.
ONLY_ROWS_VARY = re.compile(
    r"(?i)(insert|replace)\b[^%]*\bvalues?\s*\(\s*%s\s*(,\s*%s\s*)*\)\s*(on duplicate[^%]*)?"
)

THIS = "table_schema = :schema and table_name = :name"
COLUMNS = f"""
select column_name, column_type, is_nullable = 'NO' and column_default is null and extra = '',
  collation_name
from information_schema.columns where {THIS} order by ordinal_position"""
# A key on a column's first characters is not one on the column.
UNIQUE_KEYS = f"""
select index_name, if(sub_part is null, column_name, '') from information_schema.statistics
where {THIS} and non_unique = 0"""
SELF_REFERRING = f"""
select column_name from information_schema.key_column_usage where {THIS} and ordinal_position = 1
  and referenced_table_schema = :schema and referenced_table_name = :name"""
CHILDREN = """
select table_schema, table_name, column_name from information_schema.key_column_usage
where referenced_table_schema = :schema and referenced_table_name = :name"""
REFERENCES = """
select table_schema, table_name, referenced_table_name from information_schema.key_column_usage
where referenced_table_schema = coalesce(:schema, database())"""
COMPUTED = f"""
select column_name from information_schema.columns where {THIS} and generation_expression <> ''"""
# A counter, or what may hide one: a view or a trigger.
LEAVES_TRACES = f"""
select 1 from information_schema.tables join information_schema.columns
  using (table_schema, table_name)
where {THIS} and (table_type = 'VIEW' or extra like '%auto_increment%'
  or column_default like '%nextval(%')
union all select 1 from information_schema.triggers
where event_object_schema = :schema and event_object_table = :name"""
# MySQL, unlike MariaDB, shows a table's triggers only to a user who may make them.
SEES_TRIGGERS = f"""
select 1 from (
  select grantee, privilege_type from information_schema.user_privileges
  union all select grantee, privilege_type from information_schema.schema_privileges
  where :schema like table_schema
  union all select grantee, privilege_type from information_schema.table_privileges where {THIS}
) as rights where {GRANTED} and privilege_type = 'TRIGGER'"""
CANNOT_ROLL_BACK = f"""
select engine from information_schema.tables join information_schema.engines using (engine)
where {THIS} and transactions <> 'YES'"""
PROCEDURE = """
select routine_definition from information_schema.routines
where routine_schema = :schema and routine_name = :name and routine_type = 'PROCEDURE'"""
ROW_TOO_LARGE = 1118
DENIED = 1142
ALTER_WAIT_SECONDS = 10
NO_PARENT = (1216, 1452)

# What a statement calls or writes to, in its code, where a quoted name is a run of `_`.
TARGET = re.compile(
    r"(?i)(?<![\w.])(?<!key )(?<!for )(call|insert|replace|update|delete)\s+"
    r"(?:(?:low_priority|high_priority|delayed|quick|ignore|into|from)\s+)*(?:([\w$]+)\.)?([\w$]+)"
)
COMMITS_IN_A_BODY = re.compile(
    r"(?i)(^|;|\b(begin|then|else|do|loop|repeat)\b)\s*(commit|start|execute|alter|analyze|check"
    r"|flush|grant|lock|optimize|rename|repair|revoke|truncate(?!\s*\()|rollback(?!\s+to\b)"
    r"|(create|drop)(?!\s+temporary\b))\b"
)


class MysqlLoader(Loader):
    connection: Mysql
    clear_stage = drop_stage = "drop temporary table if exists"

    def __init__(self, connection: Mysql) -> None:
        super().__init__(connection)
        self._made: list[Table] = []
        self._added: list[Table] = []
        """Each with the columns that it has gained."""
        self._loads_data = connection.has_bulk_flags
        connection.set_session({"sql_safe_updates": "0"})

    def isolate_replace(self) -> None:
        """At a lower level, a delete does not keep others from adding rows."""
        if not self.connection.address.lent:
            self.execute_all(["rollback", DIALECT.begin_replace[0]])

    def expect_new_columns(self) -> None:
        """MySQL refuses to write to a table that has changed since the transaction's snapshot."""
        if not self.connection.address.lent:
            self.execute_all(["rollback", "set transaction isolation level read committed"])

    def _ask(self, sql: str, table: Table) -> Sequence[Sequence[Any]]:
        return self.connection.execute(sql, schema=self._schema_of(table), name=table.name)

    def _schema_of(self, table: Table) -> str | None:
        return table.schema or self.connection.engine.dialect.default_schema_name

    def reflect(self, table: Table) -> StoredTable:
        """SQLAlchemy reads `show create table`, which a user who may only insert can be denied."""
        keys = group_key_columns(self._ask(UNIQUE_KEYS, table))
        computed = [column for (column,) in self._ask(COMPUTED, table)]
        return StoredTable(table, self.column_limits(table), keys, computed=computed)

    def column_limits(self, table: Table) -> dict[str, StoredColumn]:
        return {row[0]: stored_column(*row) for row in self._ask(COLUMNS, table)}

    def undoes_a_load(self, table: Table) -> bool:
        sees_triggers = self.connection.is_mariadb or bool(self._ask(SEES_TRIGGERS, table))
        return sees_triggers and not self._ask(LEAVES_TRACES, table)

    def refuse_cascades(self, table: Table, together: Sequence[Table] = ()) -> None:
        super().refuse_cascades(table, together)
        if self.connection.execute(f"select {DIALECT.sees_children(table)}")[0][0]:
            return
        try:
            self.connection.execute(DIALECT.probe_schema(table))
        except sa.exc.DBAPIError as error:
            if driver_error(error).args[0] != DENIED:
                raise
            raise ConfigError(
                f"replace cannot see all the tables that may refer to {table.name},"
                " so its delete might cascade into one",
                "Grant this user `references` on the whole database, which shows no rows.",
            ) from None

    def cascades(self, table: Table) -> list[Table]:
        found = self.connection.execute(DIALECT.cascades(table))
        return [Table(child, [column], schema=schema) for schema, child, column in found]

    def list_references(self, schema: str | None) -> Sequence[Sequence[Any]]:
        return self.connection.execute(REFERENCES, schema=schema)

    def children(self, table: Table) -> list[Table]:
        return [
            Table(child, [column], schema=schema)
            for schema, child, column in self._ask(CHILDREN, table)
        ]

    def is_missing_parent(self, error: BaseException) -> bool:
        return driver_error(error).args[0] in NO_PARENT

    @contextmanager
    def unchecked(self, tables: TablesWithKeys) -> Iterator[None]:
        ((before,),) = self.connection.execute("select @@foreign_key_checks")
        self.connection.set_session({"foreign_key_checks": "0"})
        yield
        self.connection.execute(f"set foreign_key_checks = {before}")

    def refuse_creation(self, table: Table) -> None:
        if self.connection.is_nested:
            raise ConfigError(
                f"there is no table {table.name}, and making it would commit your transaction",
                "Make the table first, or give Donkey the Engine in place of the connection.",
            )

    def create(self, table: Table, structure: TableStructure) -> None:
        self.refuse_creation(table)
        create = self.dialect.create_table(table, structure)
        self._create_wide(partial(self.execute_all, [create]))
        self.connection.catalog.add(table)
        self._made.append(table)

    def add_columns(
        self, table: Table, new: TableStructure, *, is_shared: bool
    ) -> dict[str, StoredColumn]:
        """The statement commits, so where that would do harm it takes another connection."""
        if self.connection.is_nested:
            raise ConfigError(
                f"adding a column to {table.name} would commit your transaction",
                "Add it first, or give Donkey the Engine in place of the connection.",
            )
        definitions = map(self.dialect.column_definition, new.columns.values())
        alter = self.dialect.add(table, f"({', '.join(definitions)})")
        if is_shared:
            with self._altering() as other:
                other.exec_driver_sql(alter, execution_options={"no_parameters": True})
                self._added.append(table)
                # Our own snapshot of the catalog is older.
                names = {"schema": self._schema_of(table), "name": table.name}
                return {
                    row[0]: stored_column(*row) for row in other.execute(sa.text(COLUMNS), names)
                }
        self.connection.execute(alter)
        self._added.append(table)
        return self.column_limits(table)

    @contextmanager
    def _altering(self) -> Iterator[sa.Connection]:
        """Another connection. It does not wait long, since ours may be what holds the table."""
        if self.connection.address.has_one_connection:
            raise ConfigError("adding a column now takes a second connection", "Add it first.")
        with self.connection.engine.connect() as other:
            other.detach()
            other.exec_driver_sql(f"set lock_wait_timeout = {ALTER_WAIT_SECONDS}")
            yield other

    def _drop_new_columns(self) -> None:
        for table in self._added:
            name, columns = self.dialect.qualified(table), map(self.dialect.quoted, table.columns)
            with suppress(ConfigError, *self.connection.errors), self._altering() as other:
                run = other.execution_options(no_parameters=True).exec_driver_sql
                for column in columns:
                    # Values that someone else has put there since are theirs to keep.
                    if not run(f"select 1 from {name} where {column} is not null limit 1").all():
                        run(f"alter table {name} drop {column}")

    def create_stage(self, stage: str, query: str) -> None:
        """Some servers require a primary key. It also keeps the rows in their order."""
        key = "(donkey_row bigint auto_increment primary key)"
        self._create_wide(partial(super().create_stage, f"{stage} {key}", query))

    def _create_wide(self, create: Callable[[], None]) -> None:
        """InnoDB refuses a table whose longest row might not fit, though real rows do."""
        try:
            create()
        except sa.exc.DBAPIError as error:
            if not error.orig or error.orig.args[0] != ROW_TOO_LARGE:
                raise
            self.connection.set_session({"innodb_strict_mode": "0"})
            create()

    def drop_new_tables(self) -> None:
        """On another connection, since ours may be lost."""
        self._drop_new_columns()
        for table in reversed(self._made):
            name = self.dialect.qualified(table)
            with suppress(*self.connection.errors), self.connection.engine.connect() as other:
                run = other.execution_options(no_parameters=True).exec_driver_sql
                if table.name.startswith(UNFINISHED):
                    other.detach()  # It must not go back to a pool with its checks off.
                    run("set foreign_key_checks = 0")
                    run(f"drop table {name}")
                # Rows that someone else has put there since are theirs to keep.
                elif not run(f"select 1 from {name} limit 1").all():
                    run(f"drop table {name}")

    def check_writable(self, stored: StoredTable) -> None:
        table = stored.table
        found = self.connection.execute(
            f"select table_name, engine, transactions from ({DIALECT.base_tables(table)}) as b"
            " left join information_schema.engines using (engine)"
        )
        for name, engine, transactions in found:
            if engine and transactions != "YES":
                raise ConfigError(
                    f"{name} is a {engine} table, in which a failed load could not be undone",
                    f"Convert it: alter table {self.dialect.quoted(name)} engine = InnoDB",
                )
        if not (found and all(engine for _, engine, _ in found)):
            raise ConfigError(
                f"the view {table.name} may hide a table in which a load could not be undone",
                "Load its table instead, or use a view on tables that this user may `show view`.",
            )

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

    def pack(self, rows: pl.DataFrame) -> bytes:
        return format_rows(rows)

    def insert(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> int:
        """LOAD DATA LOCAL cuts and skips with mere warnings, so then a strict insert decides."""
        with self._in_utc(stored, table):
            if self._loads_data and rows.height > 1 and self._load_data(stored, table, rows):
                return rows.height
            marks = [self._decoding_sql(stored, name, "\0") for name in table.columns]
            sql = self.dialect.insert(table).of(marks)
            self.execute_each(self.connection.with_marks(sql.split("\0")), rows.rows())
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
            targets.append(self.dialect.quoted(name) if decoded == cell else cell)
            settings += [] if decoded == cell else [f"{self.dialect.quoted(name)} = {decoded}"]
        statement = (
            f"load data local infile 'rows' into table {self.dialect.qualified(table)}"
            " character set utf8mb4 fields terminated by x'09' escaped by x'5c'"
            f" lines terminated by x'0a' ({', '.join(targets)})"
            + (f" set {', '.join(settings)}" if settings else "")
        )
        self.connection.execute("savepoint donkey_load")
        try:
            if self._send_file(statement, packed_form(rows, self.pack)) == (rows.height, 0):
                return True
        except self.connection.errors as error:
            if error.args[0] not in LOCAL_DATA_IS_OFF:
                raise
            self._loads_data = False
        self.connection.execute("rollback to savepoint donkey_load")
        return False

    def _send_file(self, statement: str, data: bytes) -> tuple[int, int]:
        """Answer a LOAD DATA LOCAL with these bytes. Returns the numbers of rows and of warnings.

        PyMySQL would send any file that the server names. So it is left to refuse the request.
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

    def clear(self, table: Table, where: str = "") -> None:
        """MySQL checks row by row, so rows that refer to each other can't be deleted together."""
        # The dialect's statements change this, and may fail before they have changed it back.
        self.connection.set_session({"foreign_key_checks": "@@foreign_key_checks"})
        try:
            super().clear(table, where)
        except sa.exc.IntegrityError:
            own = [name for (name,) in self._ask(SELF_REFERRING, table)]
            if where or not own:
                raise
            nulls = ", ".join(f"{name} = null" for name in map(self.dialect.quoted, own))
            try:
                self.connection.execute(f"update {self.dialect.qualified(table)} set {nulls}")
            except sa.exc.IntegrityError:
                self.clear_together([(table, ())])
            super().clear(table)

    def find_slices(self, stored: StoredTable, table: Table, values: pl.DataFrame) -> list[int]:
        """Only a read that locks sees what another run has committed, and waits for the rest."""
        names, nulls = self._sort_out_nulls(table, values)
        same = [*(f"t.{name} = c.{name}" for name in names), *(f"t.{null}" for null in nulls)]
        with self._stage_with_positions(stored, table, values) as stage:
            joined = f"{stage} c join {self.dialect.qualified(table)} t on {' and '.join(same)}"
            found = self.connection.execute(f"select distinct {POSITION} from {joined} for update")
        return sorted(at for (at,) in found)

    def delete_from(self, table: Table, stage: str) -> str:
        joined = f"{stage} as s straight_join {self.dialect.qualified(table)} as t"
        return f"delete t from {joined} on {self.same_keys(table)}"

    @contextmanager
    def staged(self, stored: StoredTable, table: Table, rows: pl.DataFrame) -> Iterator[str]:
        # A rollback to a savepoint leaves the rows of a stage whose engine has no transactions.
        for stage in self._stages.values():
            self.connection.execute(f"{self.clear_stage} {stage}")
        with super().staged(stored, table, rows) as stage:
            yield stage

    def check_statement(self, sql: str, key: str, callers: Sequence[Table] = ()) -> None:
        code = code_of(sql, self.dialect)
        if callers and COMMITS_IN_A_BODY.search(code):
            raise _cannot_undo(key, f"the procedure {callers[-1].name} may end the transaction")
        for found in TARGET.finditer(code):
            schema, name = (sql[slice(*found.span(part))].strip("`") for part in (2, 3))
            target = Table(name, (), schema=schema or None)
            if found[1].lower() != "call":
                for (engine,) in self._ask(CANNOT_ROLL_BACK, target):
                    raise _cannot_undo(key, f"{name} is a {engine} table")
            elif target not in callers:
                for (body,) in self._ask(PROCEDURE, target):
                    if not body:
                        raise _cannot_undo(key, f"this user can't see whether {name} commits")
                    self.check_statement(body, key, [*callers, target])

    def parameters(self, values: pl.Series) -> pl.Series:
        return values if values.dtype == pl.Binary else self.sendable(values)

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
        for script in _scripts(cursor.mogrify(sql, values) for sql, values in calls):
            cursor.execute(script)
            while cursor.nextset():
                pass


def _cannot_undo(key: str, reason: str) -> ConfigError:
    hint = "A failure could then not be undone. Run that statement on its own."
    return ConfigError(f"{key}: {reason}", hint)


def _scripts(statements: Iterable[str]) -> Iterator[str]:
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
