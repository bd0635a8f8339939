"""SQLite's structure, from its pragmas and from the statements that it keeps.

SQLAlchemy misses the actions of a `references` that follows its column, indexes on expressions,
collations, and the declared types themselves.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from donkey.core.schema import Column
from donkey.sql.databases.sqlite_reading import DECIMAL, dtype_of
from donkey.sql.dialects import Table
from donkey.sql.dialects.kinds import kind_of
from donkey.sql.statements import code_of
from donkey.sql.structure.model import Check, ColumnDefinition, Counter, ForeignKey, Index
from donkey.sql.structure.reflection import Found, Reflector, by_table, group_rows

TABLES = "select name from {master} where type = 'table' and name not glob 'sqlite_*'"
STATEMENTS = "select name, sql from {master} where type = '{type}' and tbl_name in ({tables})"
COLUMNS = """
select t.name, c.cid, c.name, c.type, c."notnull", c.dflt_value, c.pk, c.hidden
from ({tables}) t, pragma_table_xinfo(t.name, {schema}) c where c.hidden <> 1"""
INDEXES = """
select t.name, l.name, l."unique", l.origin, l.partial, i.name, i."desc", i.coll
from ({tables}) t, pragma_index_list(t.name, {schema}) l, pragma_index_xinfo(l.name, {schema}) i
where l.origin <> 'pk' and i."key" order by 1, 2, i.seqno"""
# A key may spell its parent in any letter case, and leave out the columns of the primary key.
FOREIGN_KEYS = """
select t.name, k.id, k."table", lower(k.on_delete), lower(k.on_update), k."from",
  (select name from pragma_table_xinfo(k."table", {schema})
    where iif(k."to" is null, pk = k.seq + 1, name = k."to" collate nocase))
from ({tables}) t, pragma_foreign_key_list(t.name, {schema}) k order by 1, 2 desc, k.seq"""
TRIGGERS = "select tbl_name, 'the trigger ' || name from {master} where type = 'trigger' order by 2"
# A bare name means a temporary table first, so that one comes last and takes the other's place.
BOTH_MASTERS = "(select * from main.sqlite_master union all select * from temp.sqlite_master)"


class SqliteReflector(Reflector):
    def _ask(self, sql: str, **more: str) -> Sequence[Any]:
        text, schema = self.dialect.string, self.schema or (None if self.table else "main")
        master = f"{self.dialect.quote(schema)}.sqlite_master" if schema else BOTH_MASTERS
        tables = f"select {text(self.table)} name" if self.table else TABLES.format(master=master)
        return self.connection.execute(
            sql.format(
                master=master, schema=text(schema) if schema else "null", tables=tables, **more
            )
        )

    @cached_property
    def _tables(self) -> dict[str, "Sql"]:
        return {
            name: Sql(sql, code_of(sql, self.dialect))
            for name, sql in self._ask(STATEMENTS, type="table")
        }

    @cached_property
    def _columns(self) -> dict[str, list[Sequence[Any]]]:
        return by_table((table, row) for table, *row in self._ask(COLUMNS))

    def columns(self) -> Found[ColumnDefinition]:
        for table, rows in self._columns.items():
            statement = self._tables.get(table, NO_SQL)
            parts = statement.split_list() if statement.find("^create table") else []
            keys = [declared.lower() for _, _, declared, _, _, key, _ in rows if key]
            has_counter = keys == ["integer"] and not statement.find(r"\bwithout\s+rowid\b")
            counter: Counter = "always" if statement.find(r"\bautoincrement\b") else "by default"
            for at, name, declared, not_null, default, key, hidden in rows:
                part = parts[at] if parts else NO_SQL
                formula = part.find_enclosed(r"\bas") if hidden else []
                storage = "stored" if hidden == 3 else "virtual"
                column = ColumnDefinition(
                    name,
                    declared,
                    nullable=not not_null,
                    default=_as_default(default),
                    collation=part.find_outside(r"\bcollate\s*(\w+)"),
                    counter=counter if key and has_counter else None,
                    generated=f"generated always as {formula[0]} {storage}" if formula else None,
                    kind=self._kind(table, name, declared),
                )
                yield table, column

    def _kind(self, table: str, name: str, declared: str) -> str | None:
        """Times and plain numbers get their types from their values, if there are any."""
        dtype = dtype_of(declared)
        if dtype is None and DECIMAL.fullmatch(declared.lower()):
            kind, contrary = "any number", "in ('text', 'blob')"
        elif dtype and dtype.is_temporal():
            kind, contrary = kind_of(Column(name, dtype)), "<> 'null'"
        else:
            return None
        rows = self.dialect.qualify(Table(table, (), schema=self.schema))
        sql = f"select 1 from {rows} where typeof({self.dialect.quote(name)}) {contrary} limit 1"
        return None if self.connection.execute(sql) else kind

    def primary_keys(self) -> Found[str]:
        for table, rows in self._columns.items():
            positions = sorted((key, name) for _, name, _, _, _, key, _ in rows if key)
            yield from ((table, name) for _, name in positions)

    def indexes(self) -> Found[Index]:
        found = self._ask(INDEXES)
        statements = dict(self._ask(STATEMENTS, type="index") if found else ())
        for table, name, unique, origin, partial, *parts in group_rows(found, 5):
            columns, downs, collations = parts
            descending = [column for column, down in zip(columns, downs, strict=True) if down]
            if sql := statements.get(name):
                code = code_of(sql, self.dialect)
                definition = sql[code.index("(") : len(code.rstrip())]
            else:
                pairs = zip(map(self.dialect.quote, columns), collations, strict=True)
                listed = (c + (f" collate {by}" if by != "BINARY" else "") for c, by in pairs)
                name, definition = None, f"unique ({', '.join(listed)})"
            plain = () if partial or None in columns else columns
            yield table, Index(name, plain, bool(unique), origin == "u", descending, definition)

    def foreign_keys(self) -> Found[ForeignKey]:
        found = by_table(
            (table, rest) for table, _, *rest in group_rows(self._ask(FOREIGN_KEYS), 5)
        )
        listed = self.connection.catalog.table_names(self.schema) if found else ()
        names = {name.lower(): name for name in listed}
        for table, keys in found.items():
            clauses = re.split(r"(?i)\breferences\b", self._tables[table].code)[1:]
            for (parent, *actions, columns, theirs), clause in zip(keys, clauses, strict=True):
                is_deferred = re.search(r"(?i)(?<!not )deferrable\s+initially\s+deferred", clause)
                key = ForeignKey(
                    columns,
                    names.get(parent.lower(), parent),
                    [] if None in theirs else theirs,
                    on_delete=actions[0],
                    on_update=actions[1],
                    initially="deferred" if is_deferred else None,
                )
                yield table, key

    def checks(self) -> Found[Check]:
        for table, statement in self._tables.items():
            for condition in statement.find_enclosed(r"\bcheck"):
                yield table, Check(statement.name_before(condition), f"check {condition}")

    def taken_names(self) -> list[str]:
        return [name for (name,) in self._ask("select name from {master}")]

    def options(self) -> Found[str]:
        for table, statement in self._tables.items():
            yield table, " ".join(statement.code.rpartition(")")[2].lower().split())

    def extras(self) -> Found[str]:
        names = {name.lower(): name for name in self._tables}
        yield from ((names.get(table.lower(), table), what) for table, what in self._ask(TRIGGERS))
        for table, statement in self._tables.items():
            if statement.find("^create virtual"):
                yield table, "the virtual table's module"
            if statement.find(r"\bon\s+conflict\b"):
                yield table, "the rule on conflict"


class Sql:
    """A statement's text, and its code: the same with strings, names and comments filled in."""

    def __init__(self, text: str, code: str) -> None:
        self.text, self.code = text, code

    def find(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.code, re.IGNORECASE)

    def find_outside(self, pattern: str) -> str | None:
        """The text of the pattern's group, where that stands in no parentheses."""
        for found in re.finditer(pattern, self.code, re.IGNORECASE):
            if self.code.count("(", 0, found.start()) == self.code.count(")", 0, found.start()):
                return self.text[slice(*found.span(1))]
        return None

    def find_enclosed(self, word: str) -> list[str]:
        """The parentheses that follow each such word, with what they hold."""
        starts = (found.end() - 1 for found in re.finditer(rf"(?i){word}\s*\(", self.code))
        return [self.text[start : list(self._borders(start))[-1] + 1] for start in starts]

    def name_before(self, condition: str) -> str | None:
        """The name of the check that has this condition."""
        head = self.code[: self.text.index(condition)]
        found = re.search(r"(?i)\bconstraint\s+(\w+)\s+check\s*$", head)
        return found and self.text[slice(*found.span(1))].strip("\"'`[]")

    def split_list(self) -> list["Sql"]:
        """The columns and constraints of a `create table`."""
        borders = list(self._borders(self.code.index("(")))
        return [Sql(self.text[a + 1 : b], self.code[a + 1 : b]) for a, b in pairwise(borders)]

    def _borders(self, start: int) -> Iterator[int]:
        """The places of an opening parenthesis, of its own commas, and of its closing one."""
        depth = 0
        for mark in re.compile("[(),]").finditer(self.code, start):
            depth += mark[0] == "("
            if depth == 1:
                yield mark.start()
            depth -= mark[0] == ")"
            if not depth:
                return


NO_SQL = Sql("", "")


def _as_default(sql: str | None) -> str | None:
    """The pragma drops an expression's parentheses. A bare or quoted name stands for a string."""
    if sql is None or sql.lower() == "null":
        return None
    return sql if re.fullmatch(r"""-?[\w.]+|'([^']|'')*'|"[^"]*\"""", sql) else f"({sql})"


REFLECTOR = SqliteReflector
