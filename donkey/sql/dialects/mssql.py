"""SQL Server, through `sqlcmd`."""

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
from donkey.sql.dialects.tables import ColumnNeeds, Table
from donkey.sql.structure.model import ColumnDefinition, ForeignKey, Index, TableStructure

LONGEST_LITERAL = 2000


class Mssql(Dialect):
    name = "mssql"
    title = "SQL Server"
    client = "sqlcmd -b -x -f 65001 -d DATABASE -i {file}"

    name_quotes = '["'

    string_prefix = "N"
    # sqlcmd reads `GO` on a line of its own and `$(X)`; a backslash before a line end vanishes.
    needs_escaping = r"[\x00\x1a\r\n]|\$\("
    unwritable = ""
    special_characters = "\0\x1a\r\n$"
    booleans = ("1", "0")
    date_time_separator = "T"
    finest_nanoseconds = 100
    binary_quotes = ("0x", "")

    names_ignore_case = True
    most_key_characters = 440
    types: Mapping[str, str] = {
        **Dialect.types,
        "text": "nvarchar(max)",
        "key": "nvarchar({key_length}) collate Latin1_General_100_BIN2",
        "json": "nvarchar(max)",
        "double": "float",
        "boolean": "bit",
        "time": "time(7)",
        "datetime": "datetime2(7)",
        "timestamp": "datetimeoffset(7)",
        "binary": "varbinary(max)",
        "binary key": "varbinary({key_length})",
    }
    create = "create table"
    counter = "identity"
    now: Mapping[str, str] = {
        **dict.fromkeys(("date", "time", "datetime"), "sysdatetime()"),
        "timestamp": "sysdatetimeoffset()",
    }
    schema_wide_names = ("constraint",)

    settings = (
        "set xact_abort on",
        "set nocount on",
        # Under some logins' languages, 2024-02-01 is the second of January.
        "set dateformat ymd",
        # sqlcmd turns it off, and a table with a filtered index then takes no rows.
        "set quoted_identifier on",
    )
    begin = "begin transaction"
    compares_text_as_numbers = rounds_places = True
    lossy_types: Mapping[str, Sequence[str]] = {
        "float": ["real"],
        "double": ["real", "float"],
        "day": ["time"],
        "time of day": ["date"],
        "offset": ["time", "datetime2"],
    }
    # A batch is compiled whole, and its size is limited. The transaction outlives it.
    end_of_batch = "go\n"

    def escape_strings(self, texts: pl.Series) -> pl.Series:
        return pl.Series([_concatenation(text) for text in texts], dtype=pl.String)

    def name_fault(self, name: str) -> str:
        return "holds $(, which sqlcmd expands" if "$(" in name else super().name_fault(name)

    def limit_index(
        self, index: Index, columns: Mapping[str, ColumnDefinition], primary_key: Sequence[str]
    ) -> Index | None:
        """Here a unique key takes only one null, unless it leaves out the rows that have any."""
        given = [f"{self.quote(c)} is not null" for c in index.columns if columns[c].nullable]
        if index.unique and given:
            definition = f"{self.index_columns(index)} where {' and '.join(given)}"
            index = replace(index, is_constraint=False, definition=definition)
        return super().limit_index(index, columns, primary_key)

    def limit_foreign_key(self, key: ForeignKey, *, is_circular: bool) -> ForeignKey:
        if is_circular:
            key = key.without_actions(key.on_delete, key.on_update)
        return replace(key.without_actions("restrict"), initially=None, match_full=False)

    def create_table(self, table: Table, structure: TableStructure) -> str:
        return if_block(f"{self.object_id(table)} is null", super().create_table(table, structure))

    def clear(self, table: Table, where: str = "") -> list[str]:
        return [f"{self.delete(table)} with (tablockx)" + (where and f" where {where}")]

    def guards(self, table: Table, mode: str, together: Sequence[Table] = ()) -> list[str]:
        if mode != "replace":
            return []
        this = self.object_id(table)
        others = "" if table.slice else " and parent_object_id <> referenced_object_id"
        cascades = (
            f"exists (select 1 from sys.foreign_keys where referenced_object_id = {this}\n"
            f" {others} and delete_referential_action <> 0"
            f"{self.other_than('object_name(parent_object_id)', together)})"
        )
        hidden = (
            f"objectproperty({this}, 'IsUserTable') = 0\n"
            f"  or objectproperty({this}, 'TableHasForeignRef') = 1\n"
            "  and has_perms_by_name(quotename(db_name()), 'DATABASE', 'VIEW DEFINITION') = 0"
        )
        return [self._fail_if(cascades, WOULD_CASCADE), self._fail_if(hidden, MAY_CASCADE)]

    def value_guards(self, needs: Sequence[ColumnNeeds]) -> list[str]:
        return [
            self._fail_if(
                "exists (select 1 from INFORMATION_SCHEMA.COLUMNS\n"
                "  where object_id(quotename(TABLE_SCHEMA) + '.' + quotename(TABLE_NAME))"
                f" = {self.object_id(own.table)}\n"
                f"  and COLUMN_NAME = {self.string(own.name)} and {self.falls_short(own)})",
                f"{own.table.name}.{own.name}{WOULD_CHANGE}",
            )
            for own in needs
        ]

    def _fail_if(self, condition: str, message: str) -> str:
        throw = f"throw 50000, {self.string(message.replace('%', '%%'))}, 1"
        return if_block(condition, f"exec sp_executesql {self.string(throw)}")

    def before_rows(self, table: Table) -> list[str]:
        return [self._identity_insert(table, "on")]

    def after_rows(self, table: Table) -> list[str]:
        return [self._identity_insert(table, "off")]

    def _identity_insert(self, table: Table, state: str) -> str:
        columns = ", ".join(map(self.string, table.columns))
        return if_block(
            f"exists (select 1 from sys.identity_columns where object_id = {self.object_id(table)}"
            f" and name in ({columns}))",
            f"set identity_insert {self.qualify(table)} {state}",
        )

    def object_id(self, table: Table) -> str:
        return f"object_id({self.string(self.qualify(table))})"


def if_block(condition: str, statement: str) -> str:
    return f"if {condition}\nbegin\n{statement};\nend"


def _concatenation(text: str) -> str:
    parts = list(string_parts(text, r"[\x00\x1a\r\n]|\$(?=\()", LONGEST_LITERAL, "nchar", "N"))
    if len(text) > LONGEST_LITERAL:
        # Joined strings are cut at 4,000 characters unless one of each pair is of the long type.
        parts = [f"cast({part} as nvarchar(max))" for part in parts]
    return concatenate(parts, " + ")


DIALECT = Mssql()
