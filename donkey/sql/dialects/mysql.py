"""MySQL and MariaDB, through `mysql` or `mariadb`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from donkey.sql.dialects.base import (
    MAY_CASCADE,
    WHY_VALUE_GUARD,
    WOULD_CASCADE,
    WOULD_CHANGE,
    Dialect,
)
from donkey.sql.dialects.tables import ColumnNeeds, Table
from donkey.sql.structure.model import ColumnDefinition, ForeignKey, Index, TableStructure

# A backslash depends on the SQL mode; the client drops the CR of a CRLF and refuses NUL.
CHANGED_ON_THE_WAY = r"[\x00\x1a\r\\]"
EXACT_TEXT = "character set utf8mb4 collate utf8mb4_bin"
FOR_EACH_SERVER = "character set utf8mb4 /*!80017 collate {mysql} */ /*M! collate {mariadb} */"
# A text key must tell `a` from `A` and from `a `, and each server names that collation its way.
EXACT_KEY = FOR_EACH_SERVER.format(mysql="utf8mb4_0900_bin", mariadb="utf8mb4_nopad_bin")

# InnoDB refuses a table whose longest row might not fit in half a page, though real rows do.
MOST_STRICT_COLUMNS = 196
MOST_INDEXED_CHARACTERS = 191
IS_LONG = re.compile(r"\w*(text|blob)")
# With one of these rights on a table, a user sees its foreign keys.
SHOWS_A_TABLE = "privilege_type in ('SELECT', 'INSERT', 'UPDATE', 'REFERENCES')"
GRANTED = "replace(grantee, '''', '') = current_user()"
SEES_ALL_SCHEMAS = (
    f"exists (select 1 from information_schema.user_privileges\n  where {GRANTED}"
    f" and {SHOWS_A_TABLE})"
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
    executable_comments = True

    needs_escaping = rf"{CHANGED_ON_THE_WAY}|[^\x00-\x7f]"
    unwritable = ""
    special_characters = "\0\x1a\r\\"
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
    counter = "auto_increment"
    # Only in this form may a text have one.
    default = "({})"
    now: Mapping[str, str] = {
        "date": "(current_date)",
        "time": "(current_time(6))",
        "datetime": "current_timestamp(6)",
        "timestamp": "(utc_timestamp(6))",
    }
    schema_wide_names = ("constraint",)

    settings = (
        "set names utf8mb4",
        "set time_zone = '+00:00'",
        "set sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')",
        "set sql_safe_updates = 0",
    )
    # At a lower level, a delete does not keep others from adding rows.
    begin_replace = ("set transaction isolation level repeatable read", "start transaction")
    transactional_ddl = False
    # So many statements commit that it is safer to list those that don't.
    implicit_commit = (
        r"(?!(select|insert|update|delete|replace|with|values|table|do|call|show|explain|desc|describe"
        r"|signal|savepoint|release|rollback|use|load\s+(data|xml)|(create|drop)\s+temporary"
        r"|create\s+or\s+replace\s+temporary)\b"
        r"|set\b(?!\s+(password|default\s+role|statement)\b|.*\bautocommit\b))\w+"
    )
    upserts_on_conflict = upserts_in_order = compares_text_as_numbers = rounds_places = True
    lossy_types: Mapping[str, Sequence[str]] = {
        "float": ["float"],
        "double": ["float", "double"],
        "day": ["time"],
        "time of day": ["date"],
    }

    def escape_strings(self, texts: pl.Series) -> pl.Series:
        """The character set is named, so that the client's own can't garble the text."""
        literals = "_utf8mb4" + super().escape_strings(texts)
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
        name = self.qualify(table)
        keys = [self.quote(key) for key in table.keys]
        same = " and ".join(f"{name}.{key} <=> values({key})" for key in keys)
        first = f"{name}.{keys[0]}"
        changes = [f"{first} = if({same}, {first}, (select {first} union all select {first}))"]
        changes += [f"{name}.{c} = values({c})" for c in map(self.quote, table.updated)]
        return "on duplicate key update " + ", ".join(changes)

    def limit_index(
        self, index: Index, columns: Mapping[str, ColumnDefinition], primary_key: Sequence[str]
    ) -> Index | None:
        """The first characters of a long text serve as well."""
        start = f"({min(MOST_INDEXED_CHARACTERS, self.most_key_characters // len(index.columns))})"
        parts = (
            self.quote(name)
            + (start if not index.unique and IS_LONG.match(columns[name].declared) else "")
            + (" desc" if name in index.descending else "")
            for name in index.columns
        )
        return replace(index, is_constraint=False, definition=f"({', '.join(parts)})")

    def limit_foreign_key(self, key: ForeignKey, *, is_circular: bool) -> ForeignKey:
        return replace(key.without_actions("set default"), initially=None, match_full=False)

    def column_definition(self, column: ColumnDefinition) -> str:
        """MariaDB takes no `not null` after a formula, and may add one to a timestamp unasked."""
        if column.collation:
            declared = f"{column.declared} {_collate(column.collation)}"
            column = replace(column, declared=declared, collation=None)
        if column.generated:
            return super().column_definition(replace(column, nullable=True))
        says_null = column.nullable and column.declared.startswith("timestamp")
        return super().column_definition(column) + (" null" if says_null else "")

    def table_elements(self, table: Table, structure: TableStructure) -> Iterator[str]:
        """A counter must lead some key."""
        yield from super().table_elements(table, structure)
        keys = (structure.primary_key, *(index.columns for index in structure.indexes))
        for column in structure.columns.values():
            if column.counter and not any(key and key[0] == column.name for key in keys):
                yield f"index ({self.quote(column.name)})"

    def index_element(self, index: Index) -> str:
        head = f"{'unique' if index.unique else index.prefix} index {self.quote(index.name or '')}"
        return f"{head} {self.index_columns(index)}".strip()

    def add_indexes(self, table: Table, indexes: Sequence[Index]) -> list[str]:
        """The ordinary ones are built in one pass."""
        ordinary = ", add ".join(self.index_element(index) for index in indexes if not index.prefix)
        others = [self.index_element(index) for index in indexes if index.prefix]
        return [self.add(table, element) for element in filter(None, [ordinary, *others])]

    def create_statements(self, table: Table, structure: TableStructure) -> list[str]:
        create, columns = self.create_table(table, structure), structure.columns.values()
        long = sum(column.declared.startswith("long") for column in columns)
        if long + (len(columns) - long) / 2 <= MOST_STRICT_COLUMNS:
            return [create]
        return ["set innodb_strict_mode = off", create, "set innodb_strict_mode = default"]

    def clear(self, table: Table, where: str = "") -> list[str]:
        """A schema that the user can't see may hold a child table.

        For such a user, a delete that is undone shows that no row restricts it. The real one then
        runs with no foreign keys, so it can't cascade.
        """
        return [
            "-- Delete in a way that cannot cascade into a database that this user does not see.\n"
            f"set @donkey_checks = @@foreign_key_checks, @donkey_sees_all = {SEES_ALL_SCHEMAS}",
            "savepoint donkey_clear",
            f"{self.delete(table)} where not @donkey_sees_all" + (where and f" and {where}"),
            "rollback to savepoint donkey_clear",
            "set foreign_key_checks = @donkey_checks and @donkey_sees_all",
            *super().clear(table, where),
            "set foreign_key_checks = @donkey_checks",
            "set @donkey_checks = null, @donkey_sees_all = null",
        ]

    def rollback_guards(self, tables: Sequence[Table], *, allow_views: bool) -> list[str]:
        """The catalog does not list a temporary table, which `before` may yet make."""
        why = "-- Stop if a failure could not be rolled back, as in a MyISAM table.\n"
        if not allow_views:
            all_roll_back = (
                "not exists (select 1 from information_schema.tables\n"
                "  left join information_schema.engines using (engine)"
                f" where not transactions <=> 'YES'\n  and {self.among(tables)})"
            )
            return [why + _unless(all_roll_back, "a table cannot roll back or is a view")]
        each = (
            f"coalesce((select min(transactions <=> 'YES') from ({self.base_tables(table)}) as b\n"
            "  left join information_schema.engines using (engine)),\n"
            f"  not exists (select 1 from information_schema.views where {self._is(table)}))"
            for table in tables
        )
        complaint = "this table cannot roll back or is hidden by a view"
        return [why + _unless(rolls_back, complaint) for rolls_back in each]

    def value_guards(self, needs: Sequence[ColumnNeeds]) -> list[str]:
        """The fault goes into a SQL mode, as in `_unless`."""
        lossy = "\n  or ".join(
            f"{self._is(own.table)} and column_name = {self.string(own.name)}"
            f"\n    and {self.falls_short(own)}"
            for own in needs
        )
        return [
            f"{WHY_VALUE_GUARD}set sql_mode = coalesce((select"
            f" concat(table_name, '.', column_name, '{WOULD_CHANGE}')\n"
            f"  from information_schema.columns\n  where {lossy} limit 1), @@sql_mode)"
        ]

    def among(self, tables: Sequence[Table], prefix: str = "") -> str:
        """A condition on a row of the catalog: it is about one of these tables."""
        pairs = ", ".join(f"({self._schema(t)}, {self.string(t.name)})" for t in tables)
        return f"({prefix}table_schema, {prefix}table_name) in ({pairs})"

    def guards(self, table: Table, mode: str, together: Sequence[Table] = ()) -> list[str]:
        guards = []
        if mode == "upsert":
            keys, count = ", ".join(map(self.string, table.keys)), len(table.keys)
            guards.append(
                "-- Without a unique key, an upsert would add rows that it should update.\n"
                + _unless(
                    "exists (select 1 from information_schema.statistics\n"
                    f"  where {self._is(table)} and non_unique = 0 group by index_name\n"
                    f"  having count(*) = {count} and sum(column_name in ({keys})) = {count})",
                    "the table has no unique key on the keys of this upsert",
                )
            )
        if mode == "replace":
            cascades = self.cascades(table) + self.other_than("k.table_name", together)
            why = "-- Stop if the delete would change another table, even a hidden one.\n"
            guards.append(why + _unless(f"not exists ({cascades})", WOULD_CASCADE))
            probe = self.string(self.probe_schema(table))
            guards += [
                f"set @donkey_probe = if({self.sees_children(table)},\n  'do 0', {probe})",
                "prepare donkey_probe from @donkey_probe",
                "execute donkey_probe",
                "deallocate prepare donkey_probe",
            ]
        return guards

    def base_tables(self, table: Table) -> str:
        """A query for the table or, for a view, those in its schema that it is seen to read."""
        columns = "t.table_schema, t.table_name, t.engine"
        return (
            f"select {columns} from information_schema.tables as t\n"
            f"  where {self._is(table, 't.')} and table_type <> 'VIEW'\n"
            f"  union all select {columns}\n"
            "  from information_schema.views as v, information_schema.tables as t\n"
            f"  where {self._is(table, 'v.')} and t.table_schema = {self._schema(table)}\n"
            "  and instr(view_definition, concat('`', t.table_schema, '`.`', t.table_name, '`'))"
        )

    def cascades(self, table: Table) -> str:
        """A query for the schema, name and column of each other table that a delete would change.

        MariaDB hides a key's rule from some users who see the key.
        """
        others = "" if table.slice else f" and not ({self._is(table, 'k.')})"
        return (
            "select k.table_schema, k.table_name, k.column_name\n"
            f"  from information_schema.key_column_usage as k\n"
            f"  join ({self.base_tables(table)}) as b\n"
            "  on k.referenced_table_schema = b.table_schema"
            " and k.referenced_table_name = b.table_name\n"
            f"  where k.ordinal_position = 1{others}\n"
            "  and not exists (select 1 from information_schema.referential_constraints as r\n"
            "    where r.constraint_schema = k.constraint_schema and r.table_name = k.table_name\n"
            "    and r.constraint_name = k.constraint_name"
            " and r.delete_rule in ('RESTRICT', 'NO ACTION'))"
        )

    def sees_children(self, table: Table) -> str:
        """A condition: the user sees the whole schema, or no key can refer to this table."""
        return (
            f"{SEES_ALL_SCHEMAS}\n"
            "  or exists (select 1 from information_schema.schema_privileges\n"
            f"  where {GRANTED} and {SHOWS_A_TABLE}\n"
            f"  and {self._schema(table)} like table_schema)\n"
            "  or not exists (select 1 from information_schema.statistics"
            f" where {self._is(table)}\n"
            f"  union all select 1 from information_schema.views where {self._is(table)})"
        )

    def probe_schema(self, table: Table) -> str:
        """A statement that fails unless the user may select from the whole schema.

        The catalog does not list a role's rights. This needs the right, but not the table.
        """
        return f"checksum table {self.qualify(replace(table, name=MAY_CASCADE))}"

    def _is(self, table: Table, prefix: str = "") -> str:
        name = self.string(table.name)
        return f"{prefix}table_schema = {self._schema(table)} and {prefix}table_name = {name}"

    def _schema(self, table: Table) -> str:
        return self.string(table.schema) if table.schema else "database()"


def _collate(name: str) -> str:
    """A collation that only one of the two servers has is replaced by a near one in the other."""
    is_loose = name.endswith("_ci")
    if "_0900_" in name:
        near = "utf8mb4_unicode_520_ci" if is_loose else "utf8mb4_nopad_bin"
        return FOR_EACH_SERVER.format(mysql=name, mariadb=near)
    if re.match(r"utf8mb4_.*(nopad|1400)", name):
        near = "utf8mb4_0900_ai_ci" if is_loose else "utf8mb4_0900_bin"
        return FOR_EACH_SERVER.format(mysql=near, mariadb=name)
    return f"collate {name}"


def _unless(condition: str, complaint: str) -> str:
    """Plain statements can't raise an error, but a wrong SQL mode does, and is quoted in it."""
    return f"set sql_mode = if({condition},\n  @@sql_mode, '{complaint}')"


DIALECT = Mysql()
