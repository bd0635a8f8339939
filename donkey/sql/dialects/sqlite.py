"""SQLite, through the `sqlite3` shell."""

from collections.abc import Mapping

import polars as pl

from donkey.sql.dialects.base import Dialect, Statement, Table

FLOAT_DIGITS = 15


class Sqlite(Dialect):
    name = "sqlite"
    title = "SQLite"
    client = "sqlite3 -bail DATABASE < {file}"

    name_quotes = '"`['
    nested_comments = False

    # The shell drops the CR of a CRLF, and ends a line at NUL.
    unusual = r"[\x00\r]"
    impossible = ""
    suspects = "\0\r"
    non_finite: Mapping[str, str] = {"inf": "9e999", "-inf": "-9e999"}
    finest_nanoseconds = 1
    most_bare_digits = FLOAT_DIGITS

    most_name_characters = None
    names_ignore_case = True
    most_digits = FLOAT_DIGITS
    types: Mapping[str, str] = {
        **Dialect.types,
        "text": "text",
        "key": "text",
        "json": "text",
        "double": "real",
        "time": "time",
        "datetime": "datetime",
        "timestamp": "timestamp",
        "binary key": "blob",
    }

    begin = "begin"

    def unusual_strings(self, texts: pl.Series) -> pl.Series:
        return "cast(x'" + texts.str.encode("hex") + "' as text)"

    def upsert(self, table: Table) -> Statement:
        return Statement(self.insert(table).head, f"\n{self.on_conflict(table)}")


DIALECT = Sqlite()
