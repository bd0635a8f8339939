"""SQL Server, through `sqlcmd`."""

from collections.abc import Mapping, Sequence

import polars as pl

from donkey.core.schema import Column
from donkey.sql.dialects.base import WOULD_CASCADE, Dialect, Table
from donkey.sql.dialects.chains import chained, links

LONGEST_LITERAL = 2000


class Mssql(Dialect):
    name = "mssql"
    title = "SQL Server"
    client = "sqlcmd -b -x -f 65001 -d DATABASE -i {file}"

    name_quotes = '["'

    string_prefix = "N"
    # sqlcmd reads `GO` on a line of its own and `$(X)`; a backslash before a line end vanishes.
    unusual = r"[\x00\x1a\r\n]|\$\("
    impossible = ""
    suspects = "\0\x1a\r\n$"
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

    settings = ("set xact_abort on", "set nocount on")
    begin = "begin transaction"
    # A batch is compiled whole, and its size is limited. The transaction outlives it.
    end_of_batch = "go\n"

    def unusual_strings(self, texts: pl.Series) -> pl.Series:
        return pl.Series([_chain(text) for text in texts], dtype=pl.String)

    def name_fault(self, name: str) -> str:
        return "holds $(, which sqlcmd expands" if "$(" in name else super().name_fault(name)

    def create_table(self, table: Table, columns: Sequence[Column]) -> str:
        return _if(f"{self._id(table)} is null", super().create_table(table, columns))

    def guards(self, table: Table, mode: str) -> list[str]:
        cascade = _if(
            "exists (select 1 from sys.foreign_keys"
            f" where referenced_object_id = {self._id(table)}\n"
            "  and parent_object_id <> referenced_object_id and delete_referential_action <> 0)",
            f"exec sp_executesql N'throw 50000, ''{WOULD_CASCADE}'', 1'",
        )
        return [cascade] if mode == "replace" else []

    def before_rows(self, table: Table) -> list[str]:
        return [self._identity_insert(table, "on")]

    def after_rows(self, table: Table) -> list[str]:
        return [self._identity_insert(table, "off")]

    def _identity_insert(self, table: Table, state: str) -> str:
        columns = ", ".join(map(self.string, table.columns))
        return _if(
            f"exists (select 1 from sys.identity_columns where object_id = {self._id(table)}"
            f" and name in ({columns}))",
            f"set identity_insert {self.qualified(table)} {state}",
        )

    def _id(self, table: Table) -> str:
        return f"object_id({self.string(self.qualified(table))})"


def _if(condition: str, statement: str) -> str:
    return f"if {condition}\nbegin\n{statement};\nend"


def _chain(text: str) -> str:
    parts = list(links(text, r"[\x00\x1a\r\n]|\$(?=\()", LONGEST_LITERAL, "nchar", "N"))
    if len(text) > LONGEST_LITERAL:
        # Joined strings are cut at 4,000 characters unless one of each pair is of the long type.
        parts = [f"cast({part} as nvarchar(max))" for part in parts]
    return chained(parts, " + ")


DIALECT = Mssql()
