"""MySQL and MariaDB, through `mysql` or `mariadb`."""

from collections.abc import Mapping

import polars as pl

from donkey.sql.dialects.base import WOULD_CASCADE, Dialect, Table

# A backslash depends on the SQL mode; the client drops the CR of a CRLF and refuses NUL.
CHANGED_ON_THE_WAY = r"[\x00\x1a\r\\]"
EXACT_TEXT = "character set utf8mb4 collate utf8mb4_bin"
# A text key must tell `a` from `A` and from `a `, and each server names that collation its way.
EXACT_KEY = (
    "character set utf8mb4 /*!80017 collate utf8mb4_0900_bin */ /*M! collate utf8mb4_nopad_bin */"
)


class Mysql(Dialect):
    name = "mysql"
    title = "MySQL"
    client = "mysql DATABASE < {file}"

    name_quotes = "`"
    string_quotes = "'\""
    line_comment = r"\#|--(?=\s|\Z)"
    nested_comments = False
    backslash_escapes = True

    unusual = r"[\x00\x1a\r\\[^\x00-\x7f]]"
    impossible = ""
    suspects = "\0\x1a\r\\"
    plain_unicode = False
    zone = ""

    most_name_characters = 64
    names_ignore_case = True
    most_digits = 65
    # An InnoDB key holds 3,072 bytes. Each column is given room for a number or a date to spare.
    most_key_characters = 760
    types: Mapping[str, str] = {
        **Dialect.types,
        "text": f"longtext {EXACT_TEXT}",
        "key": f"varchar({{key_length}}) {EXACT_KEY}",
        "json": f"longtext {EXACT_TEXT}",
        "double": "double",
        "datetime": "datetime(6)",
        "timestamp": "datetime(6)",
        "binary": "longblob",
        "binary key": "varbinary({key_length})",
    }

    settings = (
        "set names utf8mb4",
        "set time_zone = '+00:00'",
        "set sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')",
    )
    transactional_ddl = False
    upserts_on_conflict = True

    def unusual_strings(self, texts: pl.Series) -> pl.Series:
        """The character set is named, so that the client's own can't garble the text."""
        literals = "_utf8mb4" + super().unusual_strings(texts)
        changed = texts.str.contains(CHANGED_ON_THE_WAY).arg_true()
        in_hex = "_utf8mb4 x'" + texts.gather(changed).str.encode("hex") + "'"
        return literals.scatter(changed, in_hex)

    def name_fault(self, name: str) -> str:
        if name.endswith(tuple(" \t\v\f")):
            return "ends in a space, which a name in MySQL can't"
        if max(name, default="") > "\uffff":
            return "holds a character, such as an emoji, that a name in MySQL can't"
        return super().name_fault(name)

    def on_conflict(self, table: Table) -> str:
        """A clash on some other unique key must fail, and not change the row that it hit."""
        name = self.qualified(table)
        keys = [self.quoted(key) for key in table.keys]
        same = " and ".join(f"{name}.{key} <=> values({key})" for key in keys)
        first = f"{name}.{keys[0]}"
        changes = [f"{first} = if({same}, {first}, (select {first} union all select {first}))"]
        changes += [f"{name}.{c} = values({c})" for c in map(self.quoted, table.updated)]
        return "on duplicate key update " + ", ".join(changes)

    def guards(self, table: Table, mode: str) -> list[str]:
        schema = self.string(table.schema) if table.schema else "database()"
        name = self.string(table.name)
        this = f"table_schema = {schema} and table_name = {name}"
        guards = [
            _unless(
                "not exists (select 1 from information_schema.tables\n"
                f"  join information_schema.engines using (engine) where {this}\n"
                "  and transactions <> 'YES')",
                "the engine of this table cannot roll back",
            )
        ]
        if mode == "upsert":
            keys, count = ", ".join(map(self.string, table.keys)), len(table.keys)
            guards.append(
                _unless(
                    f"exists (select 1 from information_schema.statistics\n  where {this}"
                    " and non_unique = 0 group by index_name\n"
                    f"  having count(*) = {count} and sum(column_name in ({keys})) = {count})",
                    "the table has no unique key on the keys of this upsert",
                )
            )
        if mode == "replace":
            guards.append(
                _unless(
                    "not exists (select 1 from information_schema.referential_constraints\n"
                    f"  where unique_constraint_schema = {schema}"
                    f" and referenced_table_name = {name}\n"
                    f"  and (constraint_schema <> {schema} or table_name <> {name})\n"
                    "  and delete_rule not in ('RESTRICT', 'NO ACTION'))",
                    WOULD_CASCADE,
                )
            )
        return guards


def _unless(condition: str, complaint: str) -> str:
    """Plain statements can't raise an error, but a wrong SQL mode does, and is quoted in it."""
    return f"set sql_mode = if({condition},\n  @@sql_mode, '{complaint}')"


DIALECT = Mysql()
