"""SQLite, through the `sqlite3` shell."""

from collections.abc import Mapping

import polars as pl

from donkey.sql.dialects.base import WOULD_CASCADE, Dialect, Table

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
    upserts_on_conflict = True

    def unusual_strings(self, texts: pl.Series) -> pl.Series:
        return "cast(x'" + texts.str.encode("hex") + "' as text)"

    def guards(self, table: Table, mode: str) -> list[str]:
        """Plain statements can't raise an error, but a wrong JSON path does, and is shown."""
        if mode != "replace":
            return []
        schema, name = table.schema or "main", self.string(table.name)
        return [
            f"select json_extract('{{}}', '{WOULD_CASCADE}: ' || t.name)\n"
            f"from pragma_foreign_keys, {self.quoted(schema)}.sqlite_master as t,"
            f" pragma_foreign_key_list(t.name, {self.string(schema)}) as k\n"
            f'where foreign_keys and k."table" = {name} collate nocase'
            f" and t.name <> {name} collate nocase\n"
            "  and k.on_delete not in ('NO ACTION', 'RESTRICT')"
        ]


DIALECT = Sqlite()
