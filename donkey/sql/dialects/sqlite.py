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
    needs_escaping = r"[\x00\r]"
    unwritable = ""
    special_characters = "\0\r"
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
    upserts_on_conflict = upserts_in_order = True

    def escaped_strings(self, texts: pl.Series) -> pl.Series:
        """Not a cast of bytes: they are read in the database's encoding, which may be UTF-16."""
        marked = texts.str.replace_many(["'", "~", "\r", "\0"], ["''", "~t", "~r", "~0"])
        undo = "', '~r', char(13)), '~0', char(0)), '~t', '~')"
        return "replace(replace(replace('" + marked + undo

    def cascades(self, table: Table) -> str:
        """A query for each `child` table, and its `column`, that a delete would change.

        A view deletes through triggers, which may reach any table.
        """
        schema, name = table.schema or "main", f"{self.string(table.name)} collate nocase"
        catalog = f"{self.quoted(schema)}.sqlite_master"
        return (
            'select t.name as child, k."from" as "column"\n'
            f"from {catalog} as t, pragma_foreign_key_list(t.name, {self.string(schema)}) as k\n"
            f"where t.type = 'table' and t.name <> {name}\n"
            "  and k.on_delete not in ('NO ACTION', 'RESTRICT')\n"
            f'  and (k."table" = {name}\n'
            f"    or exists (select 1 from {catalog} where type = 'view' and name = {name}))"
        )

    def guards(self, table: Table, mode: str) -> list[str]:
        """Plain statements can't raise an error, but a wrong JSON path does, and is shown."""
        if mode != "replace":
            return []
        return [
            f"select json_extract('{{}}', '{WOULD_CASCADE}: ' || child)\n"
            f"from pragma_foreign_keys, ({self.cascades(table)})\nwhere foreign_keys"
        ]


DIALECT = Sqlite()
