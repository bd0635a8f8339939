"""MySQL's and MariaDB's structure, from `information_schema`.

SQLAlchemy parses `show create table`: one query for each table, which misses indexes on
expressions, some defaults, and keys whose names hold a parenthesis.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from donkey.sql.structure.model import Check, ColumnDefinition, ForeignKey, Index
from donkey.sql.structure.reflection import Found, Reflector, group_rows

# MariaDB joins these views in quadratic time, so each is read on its own.
TABLES = "select table_name, table_type, create_options from information_schema.tables {where}"
COLUMNS = """
select table_name, column_name, column_type, is_nullable = 'YES', column_default, collation_name,
  extra, generation_expression, if(data_type in ('char', 'varchar'), character_maximum_length, null)
from information_schema.columns {where} order by ordinal_position"""
INDEXES = """
select table_name, index_name, not non_unique, index_type,
  column_name, sub_part, collation = 'D', {expression}
from information_schema.statistics {where} order by index_name, seq_in_index"""
FOREIGN_KEYS = """
select table_name, constraint_name, nullif(referenced_table_schema, table_schema),
  referenced_table_name, column_name, referenced_column_name
from information_schema.key_column_usage {where} and referenced_table_name is not null
order by constraint_name, ordinal_position"""
RULES = """
select table_name, constraint_name, lower(delete_rule), lower(update_rule)
from information_schema.referential_constraints {where}"""
MARIADB_CHECKS = """
select table_name, constraint_name, check_clause
from information_schema.check_constraints {where}"""
MYSQL_CHECKS = """
select table_name, constraint_name, check_clause from information_schema.table_constraints
join information_schema.check_constraints using (constraint_schema, constraint_name)
{where} and enforced = 'YES'"""
TRIGGERS = """
select event_object_table, concat('the trigger ', trigger_name)
from information_schema.triggers {where} order by 2"""
COMMENTED = """
select table_name from information_schema.tables {where} and table_comment <> ''
union select table_name from information_schema.columns {where} and column_comment <> ''"""
NAMES = """
select constraint_name from information_schema.table_constraints {where}
and constraint_type in ('FOREIGN KEY', 'CHECK')"""
NEEDS_NO_PARENTHESES = re.compile(r"(?i)current_timestamp(\(\d?\))?|b'[01]*'|0x[\da-f]+")


class MysqlReflector(Reflector):
    def _ask(
        self, sql: str, schema: str = "table_schema", table: str = "table_name", **more: str
    ) -> Sequence[Any]:
        """`schema` and `table` are the view's columns that hold them."""
        text = self.dialect.string
        where = f"where {schema} = {text(self.schema) if self.schema else 'database()'}"
        where += f" and {table} = {text(self.table)}" if self.table else ""
        return self.connection.execute(sql.format(where=where, **more))

    @cached_property
    def _tables(self) -> dict[str, str]:
        return {name: options for name, kind, options in self._ask(TABLES) if kind != "VIEW"}

    def _unescape(self, sql: str) -> str:
        """MySQL shows an expression as if it stood in quotes."""
        return sql if self.connection.is_mariadb else re.sub(r"\\([\\'])", r"\1", sql)

    def columns(self) -> Found[ColumnDefinition]:
        for table, *row in self._ask(COLUMNS):
            if self.table or table in self._tables:
                yield table, self._column(table, row)

    def _column(self, table: str, row: Sequence[Any]) -> ColumnDefinition:
        name, declared, nullable, default, collation, extra, formula, length = row
        if default and "nextval(" in default:
            self.left_out.append((table, f"the default of {name}"))
            default = None
        storage = "virtual" if "VIRTUAL" in extra else "stored"
        on_update = re.search(r"(?i)on update (\S+)", extra)
        generated = formula and f"generated always as ({self._unescape(formula)}) {storage}"
        is_listed = declared.startswith(("enum(", "set("))
        return ColumnDefinition(
            name,
            declared,
            bool(nullable),
            self._default(default, extra),
            collation,
            counter="by default" if "auto_increment" in extra else None,
            generated=generated or None,
            on_update=on_update[1] if on_update else None,
            length=length,
            restriction=f"the {declared.partition('(')[0]}" if is_listed else None,
            kind="integer" if declared.startswith("bit(") and declared != "bit(64)" else None,
        )

    def _default(self, default: str | None, extra: str) -> str | None:
        """MariaDB shows SQL. MySQL shows a constant bare, and marks an expression."""
        if default is None or (self.connection.is_mariadb and default == "NULL"):
            return None
        if NEEDS_NO_PARENTHESES.fullmatch(default):
            return default
        if self.connection.is_mariadb or "DEFAULT_GENERATED" in extra:
            return f"({self._unescape(default)})"
        return self.dialect.string(default)

    @cached_property
    def _indexes(self) -> list[tuple[Any, ...]]:
        expression = "null" if self.connection.is_mariadb else "expression"
        return list(group_rows(self._ask(INDEXES, expression=expression), 4))

    def primary_keys(self) -> Found[str]:
        for table, name, _, _, columns, *_ in self._indexes:
            yield from ((table, column) for column in columns if name == "PRIMARY")

    def indexes(self) -> Found[Index]:
        for table, name, unique, kind, *parts in self._indexes:
            columns, lengths, downs, _ = parts
            prefix = kind.lower() if kind in ("FULLTEXT", "SPATIAL") else ""
            is_plain = not (prefix or None in columns or (unique and any(lengths)))
            listed = (self._index_part(prefix, *part) for part in zip(*parts, strict=True))
            index = Index(
                name,
                columns if is_plain else (),
                bool(unique),
                is_constraint=False,
                descending=[column for column, down in zip(columns, downs, strict=True) if down],
                definition=f"({', '.join(listed)})",
                prefix=prefix,
            )
            if name != "PRIMARY":
                yield table, index

    def _index_part(self, prefix: str, column: str, length: int, down: int, expression: str) -> str:
        part = self.dialect.quote(column) if column else f"({self._unescape(expression)})"
        return part + (f"({length})" if length and not prefix else "") + (" desc" if down else "")

    def foreign_keys(self) -> Found[ForeignKey]:
        keys = list(group_rows(self._ask(FOREIGN_KEYS), 4))
        found = self._ask(RULES, "constraint_schema") if keys else ()
        # Here `restrict` is only another word for `no action`, and MariaDB's default.
        rules = {
            (table, name): [action.replace("restrict", "no action") for action in actions]
            for table, name, *actions in found
        }
        for table, name, schema, parent, columns, parent_columns in keys:
            actions = rules.get((table, name), ())
            yield table, ForeignKey(columns, parent, parent_columns, schema, name, *actions)

    def checks(self) -> Found[Check]:
        sql = MARIADB_CHECKS if self.connection.is_mariadb else MYSQL_CHECKS
        for table, name, clause in self._ask(sql, "constraint_schema"):
            yield table, Check(name, f"check ({self._unescape(clause)})")

    def taken_names(self) -> list[str]:
        return [name for (name,) in self._ask(NAMES)]

    def extras(self) -> Found[str]:
        yield from self._ask(TRIGGERS, "event_object_schema", "event_object_table")
        yield from ((table, "the comments") for (table,) in self._ask(COMMENTED))
        for table, options in self._tables.items():
            if "partitioned" in (options or ""):
                yield table, "the partitioning"


REFLECTOR = MysqlReflector
