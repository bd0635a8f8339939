"""What a rollback would not undo in MySQL: a write to a MyISAM table, a commit, a counter."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any

from donkey.core.errors import ConfigError
from donkey.sql.databases.mysql import Mysql
from donkey.sql.dialects import Table
from donkey.sql.dialects.mysql import DIALECT, GRANTED
from donkey.sql.statements import code_of

THIS = "table_schema = :schema and table_name = :name"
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
# A body is null to a user who may not see it.
TRIGGERS = """
select trigger_name, event_manipulation, action_statement from information_schema.triggers
where event_object_schema = :schema and event_object_table = :name"""
PROCEDURE = """
select routine_definition from information_schema.routines
where routine_schema = :schema and routine_name = :name and routine_type = 'PROCEDURE'"""
FUNCTIONS = """
select lower(routine_name), routine_definition from information_schema.routines
where routine_schema = :schema and routine_type = 'FUNCTION' and routine_definition is not null"""

# What a statement calls or writes to, in its code, where a quoted name is a run of `_`.
TARGET = re.compile(
    r"(?i)(?<![\w.])(?<!key )(?<!for )(call|insert|replace|update|delete)\s+"
    r"(?:(?:low_priority|high_priority|delayed|quick|ignore|into|from)\s+)*(?:([\w$]+)\.)?([\w$]+)"
)
ON_DUPLICATE = re.compile(r"(?i)\bon\s+duplicate\b")
FUNCTION_CALL = re.compile(r"(?<![\w$.])(?:([\w$]+)\.)?([\w$]+)\s*\(")
COMMITS_IN_A_BODY = re.compile(
    r"(?i)(^|;|\b(begin|then|else|do|loop|repeat)\b)\s*(commit|start|execute|alter|analyze|check"
    r"|flush|grant|lock|optimize|rename|repair|revoke|truncate(?!\s*\()|rollback(?!\s+to\b)"
    r"|(create|drop)(?!\s+temporary\b))\b"
)


class RollbackCheck:
    """Follows one load or statement into the triggers, procedures and functions that it runs."""

    def __init__(self, connection: Mysql) -> None:
        self._connection = connection
        self._followed: set[tuple[object, ...]] = set()
        self._functions = cache(self._read_functions)

    def leaves_no_trace(self, table: Table) -> bool:
        sees_triggers = self._connection.is_mariadb or bool(self._ask(SEES_TRIGGERS, table))
        return sees_triggers and not self._ask(LEAVES_TRACES, table)

    def check_table(self, table: Table, events: Collection[str]) -> None:
        found = self._find_base_tables(table)
        for name, engine, transactions in found:
            if engine and transactions != "YES":
                raise ConfigError(
                    f"{name} is a {engine} table, in which a failed load could not be undone",
                    f"Convert it: alter table {DIALECT.quote(name)} engine = InnoDB",
                )
        if not (found and all(engine for _, engine, _ in found)):
            raise ConfigError(
                f"the view {table.name} may hide a table in which a load could not be undone",
                "Load its table instead, or use a view on tables that this user may `show view`.",
            )
        for name, *_ in found:
            for harm in self._follow_triggers(Table(name, (), schema=table.schema), events):
                raise ConfigError(
                    f"a failed load of {table.name} could not be undone: {harm}",
                    "Convert that table to InnoDB.",
                )

    def check_statement(self, sql: str, key: str) -> None:
        for harm in self._follow_code(sql, None, may_commit=True):
            hint = "A failure could then not be undone. Run that statement on its own."
            raise ConfigError(f"{key}: {harm}", hint)

    def _follow_code(self, sql: str, schema: str | None, *, may_commit: bool) -> Iterator[str]:
        """`schema` is that of its bare names. The server lets no trigger or function commit."""
        code = code_of(sql, DIALECT)

        def name_in(found: re.Match[str], group: int) -> Table:
            owner, name = (sql[slice(*found.span(at))].strip("`") for at in (group, group + 1))
            return Table(name, (), schema=owner or schema)

        for found in TARGET.finditer(code):
            verb, target = found[1].lower(), name_in(found, 2)
            if verb == "call":
                yield from self._follow_procedure(target, may_commit)
            else:
                events = ["insert", "delete"] if verb == "replace" else [verb]
                events += ["update"] * (verb == "insert" and bool(ON_DUPLICATE.search(code)))
                yield from self._follow_write(target, events)
        for found in FUNCTION_CALL.finditer(code):
            function = name_in(found, 1)
            body = self._functions(function.schema).get(function.name.lower())
            if body and self._is_new("function", function):
                yield from self._follow_code(body, function.schema, may_commit=False)

    def _follow_write(self, table: Table, events: Collection[str]) -> Iterator[str]:
        for name, engine, transactions in self._find_base_tables(table):
            if engine and transactions != "YES":
                yield f"{name} is a {engine} table"
            yield from self._follow_triggers(Table(name, (), schema=table.schema), events)

    def _follow_triggers(self, table: Table, events: Collection[str]) -> Iterator[str]:
        for name, event, body in self._ask(TRIGGERS, table):
            if body and event.lower() in events and self._is_new("trigger", name, table):
                for harm in self._follow_code(body, table.schema, may_commit=False):
                    yield f"{harm}, reached through the trigger {name}"

    def _follow_procedure(self, procedure: Table, may_commit: bool) -> Iterator[str]:
        if not self._is_new("procedure", procedure, may_commit):
            return
        for (body,) in self._ask(PROCEDURE, procedure):
            if may_commit and not body:
                yield f"this user can't see whether {procedure.name} commits"
            elif may_commit and COMMITS_IN_A_BODY.search(code_of(body, DIALECT)):
                yield f"the procedure {procedure.name} may end the transaction"
            elif body:
                yield from self._follow_code(body, procedure.schema, may_commit=may_commit)

    def _is_new(self, *routine: object) -> bool:
        """Routines may call each other in a circle."""
        is_new = routine not in self._followed
        self._followed.add(routine)
        return is_new

    def _find_base_tables(self, table: Table) -> Sequence[Any]:
        return self._connection.execute(
            f"select table_name, engine, transactions from ({DIALECT.base_tables(table)}) as b"
            " left join information_schema.engines using (engine)"
        )

    def _read_functions(self, schema: str | None) -> dict[str, str]:
        return dict(self._ask(FUNCTIONS, Table("", (), schema=schema)))

    def _ask(self, sql: str, table: Table) -> Sequence[Any]:
        schema = table.schema or self._connection.engine.dialect.default_schema_name
        return self._connection.execute(sql, schema=schema, name=table.name)
