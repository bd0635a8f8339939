"""SQLite, through the `sqlite3` shell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from donkey.sql.dialects.base import WHY_VALUE_GUARD, WOULD_CASCADE, WOULD_CHANGE, Dialect
from donkey.sql.dialects.tables import ColumnNeeds, Table
from donkey.sql.structure.model import ColumnDefinition, ForeignKey, Index, TableStructure

FLOAT_DIGITS = 15
# A type that SQLite does not know, such as `string`, also turns text into numbers where it can.
REFUSE_LOSSES = """\
select json_extract('{{}}', column2 || '.' || name || '{complaint}')
from (values {needs}),
  pragma_table_info(column2, nullif(column1, ''))
where name = column3 collate nocase and instr(column4, case
  when type like '%int%' then 'number'
  when type = '' or type like '%char%' or type like '%clob%' or type like '%text%'
    or type like '%blob%' or type like 'any' and exists (select 1 from sqlite_master
      where name = column2 collate nocase and sql like '%)%strict%') then 'exact'
  when type like '%real%' or type like '%floa%' or type like '%doub%' then 'real'
  when type like 'dec%' or type like 'num%' or type like '%money%' or type like 'currency%'
    or type like 'bool%' or type like 'bit' or type like 'datetime%' or type like 'timestamp%'
    then 'number'
  else 'unknown' end)"""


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
    index = "index if not exists"
    limits_keys = False
    counter = ""
    default = "({})"
    now: Mapping[str, str] = {
        "date": "current_date",
        "time": "current_time",
        "datetime": "current_timestamp",
        "timestamp": "current_timestamp",
    }
    schema_wide_names = ("index",)

    begin = "begin"
    upserts_on_conflict = upserts_in_order = True
    lossy_types: Mapping[str, Sequence[str]] = {
        "double": ["real"],
        "long or double": ["number", "unknown"],
        "spelling": ["unknown"],
    }

    def escape_strings(self, texts: pl.Series) -> pl.Series:
        """Not a cast of bytes: they are read in the database's encoding, which may be UTF-16."""
        marked = texts.str.replace_many(["'", "~", "\r", "\0"], ["''", "~t", "~r", "~0"])
        undo = "', '~r', char(13)), '~0', char(0)), '~t', '~')"
        return "replace(replace(replace('" + marked + undo

    def with_counter(
        self, column: ColumnDefinition, primary_key: Sequence[str]
    ) -> ColumnDefinition:
        """A primary key that is spelt `integer` is one."""
        if list(primary_key) != [column.name]:
            return column
        return replace(column, declared="integer", counter="by default")

    def limit_foreign_key(self, key: ForeignKey, *, is_circular: bool) -> ForeignKey:
        return replace(key, match_full=False)

    def primary_key(self, structure: TableStructure) -> str:
        first, *others = structure.primary_key
        if not others and structure.columns[first].counter == "always":
            return f"primary key ({self.quote(first)} autoincrement)"
        return super().primary_key(structure)

    def foreign_key(self, table: Table, key: ForeignKey) -> str:
        """A parent is always in its child's schema, and may not name it."""
        return super().foreign_key(replace(table, schema=None), key)

    def create_index(self, table: Table, index: Index) -> str:
        name = self.qualify(replace(table, name=index.name or ""))
        head = f"create {'unique ' * index.unique}{self.index} {name}"
        return f"{head} on {self.quote(table.name)} {self.index_columns(index)}"

    def cascades(self, table: Table) -> str:
        """A query for each `child` table, and its `column`, that a delete would change.

        A view deletes through triggers, which may reach any table.
        """
        schema, name = table.schema or "main", f"{self.string(table.name)} collate nocase"
        catalog = f"{self.quote(schema)}.sqlite_master"
        others = "" if table.slice else f" and t.name <> {name}"
        return (
            'select t.name as child, k."from" as "column"\n'
            f"from {catalog} as t, pragma_foreign_key_list(t.name, {self.string(schema)}) as k\n"
            f"where t.type = 'table'{others}\n"
            "  and k.on_delete not in ('NO ACTION', 'RESTRICT')\n"
            f'  and (k."table" = {name}\n'
            f"    or exists (select 1 from {catalog} where type = 'view' and name = {name}))"
        )

    def value_guards(self, needs: Sequence[ColumnNeeds]) -> list[str]:
        """It fails as `guards` do. With no schema, a table may also be temporary or attached."""
        rows = (
            (own.table.schema or "", own.table.name, own.name, " ".join(own.lossy_types))
            for own in needs
        )
        listed = ",\n  ".join(f"({', '.join(map(self.string, row))})" for row in rows)
        return [WHY_VALUE_GUARD + REFUSE_LOSSES.format(needs=listed, complaint=WOULD_CHANGE)]

    def guards(self, table: Table, mode: str, together: Sequence[Table] = ()) -> list[str]:
        """Plain statements can't raise an error, but a wrong JSON path does, and is shown."""
        if mode != "replace":
            return []
        return [
            "-- Stop if the delete would change another table.\n"
            f"select json_extract('{{}}', '{WOULD_CASCADE}: ' || child)\n"
            f"from pragma_foreign_keys, ({self.cascades(table)})\nwhere foreign_keys"
            + self.other_than("child", together)
        ]


DIALECT = Sqlite()
