"""Oracle, through SQL*Plus."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from donkey.sql.dialects.base import (
    MAY_CASCADE,
    WOULD_CASCADE,
    WOULD_CHANGE,
    Dialect,
    concatenate,
    string_parts,
)
from donkey.sql.dialects.tables import ColumnNeeds, Statement, Table
from donkey.sql.structure.model import ColumnDefinition, ForeignKey, Index

MOST_VARCHAR_BYTES = 4000
# At 4 bytes a character, this keeps a line within the 2,499 bytes that SQL*Plus reads.
LONGEST_LITERAL = 500
FROM_DUAL = ("select ", " from dual")
PLACES = "decode(data_type, 'DATE', 0, data_scale)"


class Oracle(Dialect):
    name = "oracle"
    title = "Oracle"
    client = (
        "(echo whenever sqlerror exit failure rollback; cat {file})"
        " | NLS_LANG=.AL32UTF8 sqlplus -s -l /@DATABASE"
    )

    nested_comments = False

    # SQL*Plus reads `&`, and ends a statement at a blank line, a `/` or a `;` before a line end.
    needs_escaping = r"[\x00\x1a\r\n&]"
    unwritable = ""
    special_characters = "\0\x1a\r\n&"
    empty_is_null = True
    most_plain_bytes = LONGEST_LITERAL
    booleans = ("1", "0")
    non_finite: Mapping[str, str] = {
        "NaN": "binary_double_nan",
        "inf": "binary_double_infinity",
        "-inf": "(-binary_double_infinity)",
    }
    zone = " +00:00"
    finest_nanoseconds = 1
    typed_literals: Mapping[str, str] = {
        "date": "date ",
        "datetime": "timestamp ",
        "timestamp": "timestamp ",
    }
    binary_quotes = ("hextoraw('", "')")
    most_binary_bytes = 1000
    double_suffix = "d"

    most_name_bytes = 128
    types: Mapping[str, str] = {
        **Dialect.types,
        "key": "varchar2(255 char)",
        "integer": "number(19)",
        "decimal": "number({precision}, {scale})",
        "double": "binary_double",
        "boolean": "number(1)",
        "time": "varchar2(18)",
        "datetime": "timestamp(9)",
        "timestamp": "timestamp(9) with time zone",
        "binary key": "raw(255)",
    }
    index = "index if not exists"
    now: Mapping[str, str] = {**Dialect.now, "time": ""}

    settings = (
        # Otherwise SQL*Plus commits at the end of a script that was cut short.
        "set exitcommit off",
        "set autocommit off",
        "alter session set nls_numeric_characters = '.,' nls_date_format = 'YYYY-MM-DD'",
    )
    begin = None
    transactional_ddl = False
    implicit_commit = (
        r"alter(?!\s+session)|analyze|(dis)?associate|(no)?audit|comment|(dis)?connect|create|drop"
        r"|exit|flashback|grant|purge|quit|rename|revoke|truncate|set\s+(auto|exit)commit"
    )
    compares_text_as_numbers = rounds_places = True
    lossy_types: Mapping[str, Sequence[str]] = {
        "float": ["BINARY_FLOAT"],
        "double": ["BINARY_FLOAT", "BINARY_DOUBLE"],
    }
    most_rows = 100
    # A row that may hold a CLOB stands alone: a union can't mix it with shorter strings.
    most_statement_bytes = MOST_VARCHAR_BYTES
    comma = ",\n  "

    def quote(self, name: str) -> str:
        return super().quote(_stored_name(name))

    def name_fault(self, name: str) -> str:
        if re.search('["&]', name):
            return "holds \" or &, which a name in an Oracle script can't"
        return super().name_fault(name)

    def escape_strings(self, texts: pl.Series) -> pl.Series:
        return pl.Series([_concatenation(text) for text in texts], dtype=pl.String)

    def limit_index(
        self, index: Index, columns: Mapping[str, ColumnDefinition], primary_key: Sequence[str]
    ) -> Index | None:
        """A foreign key needs a constraint to refer to. No columns may be indexed twice."""
        if list(index.columns) == list(primary_key):
            return None
        return super().limit_index(replace(index, is_constraint=index.unique), columns, primary_key)

    def limit_foreign_key(self, key: ForeignKey, *, is_circular: bool) -> ForeignKey:
        key = key.without_actions("restrict", "set default")
        return replace(key, on_update="no action", match_full=False)

    def insert(self, table: Table) -> Statement:
        return Statement(f"{self.insert_into(table)}\n", "", " union all\n", FROM_DUAL)

    def upsert(self, table: Table) -> Statement:
        return Statement(
            f"merge into {self.qualify(table)} t using (\n"
            f"with r ({self.quote_all(table.columns)}) as (\n",
            f"\n) select * from r) s\n{self.merge_actions(table, 't.')}",
            " union all\n",
            FROM_DUAL,
        )

    def lock(self, table: Table) -> list[str]:
        return [f"lock table {self.qualify(table)} in exclusive mode"]

    def guards(self, table: Table, mode: str, together: Sequence[Table] = ()) -> list[str]:
        """Plain statements can't raise an error, but text that is not a number does."""
        if mode != "replace":
            return []
        owner, name = self._spell_names(table)
        return [
            f"select to_number('{WOULD_CASCADE}: ' || c.table_name)\n"
            "from all_constraints c join all_constraints p\n"
            "  on p.owner = c.r_owner and p.constraint_name = c.r_constraint_name\n"
            f"where p.owner = {owner} and p.table_name = {name}\n"
            "  and c.status = 'ENABLED' and c.delete_rule <> 'NO ACTION'\n"
            + (
                ""
                if table.slice
                else "  and not (c.owner = p.owner and c.table_name = p.table_name)"
            )
            + self.other_than("c.table_name", together),
            # A table of another schema can refer to this one only with a grant.
            f"select to_number('{MAY_CASCADE}') from dual where not exists (\n"
            f"  select 1 from all_tables where owner = {owner} and table_name = {name} and (\n"
            "    exists (select 1 from session_privs where privilege = 'SELECT ANY TABLE')\n"
            "    or owner = user and not exists (select 1 from user_tab_privs_made\n"
            f"      where table_name = {name} and privilege = 'REFERENCES')))",
        ]

    def value_guards(self, needs: Sequence[ColumnNeeds]) -> list[str]:
        """They fail as `guards` do."""
        return [
            f"select to_number(table_name || '.' || column_name || '{WOULD_CHANGE}')\n"
            f"from all_tab_columns where owner = {owner} and table_name = {name}\n"
            f"  and column_name = {self.string(_stored_name(own.name))}"
            f" and {self.falls_short(own, PLACES)}"
            for own in needs
            for owner, name in [self._spell_names(own.table)]
        ]

    def _spell_names(self, table: Table) -> tuple[str, str]:
        """The table's owner and its name, as values of the catalog."""
        owner = table.schema and self.string(_stored_name(table.schema))
        name = self.string(_stored_name(table.name))
        return owner or "sys_context('userenv', 'current_schema')", name


def _stored_name(name: str) -> str:
    """A plain name in small letters means what it does unquoted: the name in capitals."""
    return name.upper() if re.fullmatch("[a-z][a-z0-9_]*", name) else name


def _concatenation(text: str) -> str:
    parts = list(string_parts(text, Oracle.needs_escaping, LONGEST_LITERAL, "chr"))
    if len(text.encode()) > MOST_VARCHAR_BYTES:
        parts = [f"to_clob({part})" for part in parts]
    return concatenate(parts, "\n  || ")


DIALECT = Oracle()
