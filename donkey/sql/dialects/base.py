"""Standard SQL. Each dialect states only where it differs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from donkey.core.errors import ColumnError, ConfigError, quote_value
from donkey.core.schema import Column
from donkey.sql.dialects.kinds import digits_of, kind_of
from donkey.sql.dialects.tables import Alias, ColumnNeeds, Statement, Table, parent_of
from donkey.sql.structure.model import ColumnDefinition, ForeignKey, Index, TableStructure

NUL = r"\x00"
WOULD_CASCADE = "replacing these rows would cascade into another table"
MAY_CASCADE = "replace cannot see all the tables that may refer to this one"
WOULD_CHANGE = " would change a value"
WHY_VALUE_GUARD = "-- Stop if the type of a column has rounded or changed these values.\n"


class Dialect:
    name = "ansi"
    title = "standard SQL"
    client = "a client that stops at the first error"
    """The command under which a failure commits nothing. `{file}` is the script."""

    # How the text of a statement is read.
    name_quotes = '"'
    """The characters that open a quoted name. We write the first."""
    string_quotes = "'"
    line_comment = "--"
    nested_comments = True
    backslash_escapes = False
    dollar_quotes = False
    executable_comments = False
    """Whether the server runs what stands in `/*! … */`."""

    # Literals.
    string_prefix = ""
    special_characters = "\0"
    """Text with none of these matches neither `needs_escaping` nor `unwritable`."""
    plain_unicode = True
    """If not, every character outside ASCII is special too."""
    needs_escaping = ""
    """A pattern, for Python and Polars alike, of text that must go to `escape_strings`."""
    unwritable = NUL
    """A pattern for text that no literal can carry."""
    empty_is_null = False
    most_plain_bytes: int | None = None
    """Longer text goes to `escape_strings` too."""
    booleans = ("true", "false")
    non_finite: Mapping[str, str] = {}
    """The literals, if any, for `NaN`, `inf` and `-inf`."""
    zone = "+00:00"
    """What follows an instant, which is written in UTC."""
    date_time_separator = " "
    finest_nanoseconds = 1000
    typed_literals: Mapping[str, str] = {}
    """The word that must stand before a quoted date or time, by its kind."""
    double_suffix = ""
    most_binary_bytes: int | None = None
    binary_quotes = ("x'", "'")
    most_bare_digits: int | None = None
    """A decimal with more is quoted, or it would be read as a float."""

    # Tables.
    most_name_bytes: int | None = None
    most_name_characters: int | None = 128
    names_ignore_case = False
    most_digits = 38
    most_key_characters = 255
    """What the columns of a key share, where their types have a `{key_length}`."""
    types: Mapping[str, str] = {
        "text": "clob",
        "key": "varchar(255)",
        "json": "clob",
        "integer": "bigint",
        "decimal": "decimal({precision}, {scale})",
        "double": "double precision",
        "boolean": "boolean",
        "date": "date",
        "time": "time(6)",
        "datetime": "timestamp(6)",
        "timestamp": "timestamp(6) with time zone",
        "binary": "blob",
        "binary key": "varbinary(255)",
    }
    create = "create table if not exists"
    index = "index"
    limits_keys = True
    """Whether a text of any length can't be in a key or an index."""
    counter = "generated {} as identity"
    has_several_counters = False
    """Whether one table may have them."""
    default = "{}"
    """How a constant is written as a default."""
    now: Mapping[str, str] = {
        "date": "current_date",
        "time": "localtime",
        "datetime": "localtimestamp",
        "timestamp": "current_timestamp",
    }
    schema_wide_names: Sequence[str] = ("index", "constraint")
    """What must differ in name from those of the schema's other tables."""

    # Scripts.
    settings: Sequence[str] = ()
    begin: str | None = "start transaction"
    begin_replace: Sequence[str] = ()
    """In place of `begin`, where some isolation levels would let two replaces add up."""
    transactional_ddl = True
    implicit_commit = ""
    """A pattern for the start of a statement that commits, or may."""
    upserts_on_conflict = False
    """If not, an upsert is a `merge`."""
    upserts_in_order = False
    """Whether one upsert may meet a key twice, and applies its rows in order."""
    compares_text_as_numbers = False
    """Whether `code = 7` also finds the text `007`."""
    rounds_places = False
    """Whether a column drops surplus decimal places, and `value_guards` can tell."""
    lossy_types: Mapping[str, Sequence[str]] = {}
    """The types that silently cause each of `scripts.losses.LOSSES`, as the catalog names them."""
    most_rows = 1000
    most_statement_bytes = 500_000
    """A row that is larger than this has a statement of its own."""
    comma = ", "
    end_of_batch = ""

    def quote(self, name: str) -> str:
        opening = self.name_quotes[0]
        closing = "]" if opening == "[" else opening
        return opening + name.replace(closing, closing * 2) + closing

    def quote_all(self, names: Sequence[str], prefix: str = "") -> str:
        return ", ".join(prefix + self.quote(name) for name in names)

    def qualify(self, table: Table) -> str:
        return ".".join(self.quote(part) for part in (table.schema, table.name) if part)

    def name_fault(self, name: str) -> str:
        """Why the database would refuse or change this name, if it would."""
        if not name:
            return "is empty, and a name can't be"
        if re.search(r"[\x00\r\n]", name):
            return "holds a line break or NUL, which a name can't"
        if self.most_name_bytes and len(name.encode()) > self.most_name_bytes:
            return f"is longer than the {self.most_name_bytes} bytes of a name in {self.title}"
        if self.most_name_characters and len(name) > self.most_name_characters:
            most = self.most_name_characters
            return f"is longer than the {most} characters of a name in {self.title}"
        return ""

    def check_names(self, table: Table) -> None:
        """Refuse names that the database would cut, refuse or take for one another."""
        hint = "Rename it, with a columns or a map step."
        for name in filter(None, (table.schema, table.name)):
            if fault := self.name_fault(name):
                raise ConfigError(f"the table name {quote_value(name)} {fault}")
        seen: dict[str, str] = {}
        for name in table.columns:
            if fault := self.name_fault(name):
                raise ColumnError(f"the column name {quote_value(name)} {fault}", hint)
            twin = seen.setdefault(
                self.quote(name.lower() if self.names_ignore_case else name), name
            )
            if twin != name:
                raise ColumnError(f"{self.title} takes {twin} and {name} for one column", hint)

    def string(self, text: str) -> str:
        """One literal. Columns of them are made by `donkey.sql.literals`."""
        if self.needs_escaping and re.search(self.needs_escaping, text):
            return str(self.escape_strings(pl.Series([text])).item())
        return self.string_prefix + "'" + text.replace("'", "''") + "'"

    def escape_strings(self, texts: pl.Series) -> pl.Series:
        """Literals, or expressions, for texts that match `needs_escaping`."""
        return "'" + texts.str.replace_all("'", "''", literal=True) + "'"

    def column_type(
        self, column: Column, keys: Sequence[str] = (), length: int | None = None
    ) -> str:
        """The type that holds every value of a column. What has no type of its own is text.

        `keys` are the columns of a key that it may be in; `length`, that of its longest text.
        """
        kind, (precision, scale) = kind_of(column), digits_of(column.dtype)
        if self.why_text(column):
            kind = "text"
        elif column.spells_numbers:
            kind = "any number"
        if kind == "text" and length and "short text" in self.types:
            kind = "short text"
        elif column.name in keys:
            kind = {"text": "key", "json": "key", "binary": "binary key"}.get(kind, kind)
        room = self.most_key_characters // (len(keys) or 1)
        return self.types[kind].format(
            precision=precision, scale=scale, length=length, key_length=min(room, length or room)
        )

    def why_text(self, column: Column) -> str:
        """Why a column of numbers must be stored as text, if it must."""
        if (digits := digits_of(column.dtype)[0]) > self.most_digits:
            return f"{self.title} has no number of {digits} digits"
        if column.spells_numbers and "any number" not in self.types:
            return f"{self.title} has no number whose places differ from row to row"
        return ""

    def with_counter(
        self, column: ColumnDefinition, primary_key: Sequence[str]
    ) -> ColumnDefinition:
        """The column of integers such that the database numbers new rows in it, if it can."""
        return replace(column, counter="by default", nullable=False)

    def limit_index(
        self, index: Index, columns: Mapping[str, ColumnDefinition], primary_key: Sequence[str]
    ) -> Index | None:
        """As much of an ordinary index as this database can have."""
        long = (self.types["text"], self.types["binary"]) if self.limits_keys else ()
        return None if any(columns[name].declared in long for name in index.columns) else index

    def limit_foreign_key(self, key: ForeignKey, *, is_circular: bool) -> ForeignKey:
        """As much of a foreign key as this database can have."""
        return key

    def create_table(self, table: Table, structure: TableStructure) -> str:
        """Create the table unless it exists, with all the keys and checks of `structure`."""
        listed = ",\n  ".join(self.table_elements(table, structure))
        return f"{self.create} {self.qualify(table)} (\n  {listed}\n) {structure.options}".strip()

    def create_statements(self, table: Table, structure: TableStructure) -> list[str]:
        """`create_table`, with the settings and types that it needs."""
        columns = structure.columns.values()
        types = dict.fromkeys(statement for column in columns for statement in column.own_types)
        return [*types, self.create_table(table, structure)]

    def table_elements(self, table: Table, structure: TableStructure) -> Iterator[str]:
        yield from map(self.column_definition, structure.columns.values())
        if structure.primary_key:
            yield self.primary_key(structure)
        yield from map(self.index_element, structure.indexes)
        yield from (
            self.name_constraint(check.name, check.definition) for check in structure.checks
        )
        yield from (self.foreign_key(table, key) for key in structure.foreign_keys)

    def column_definition(self, column: ColumnDefinition) -> str:
        clauses = (
            self.quote(column.name),
            column.declared,
            column.collation and f"collate {column.collation}",
            column.generated,
            column.counter and self.counter.format(column.counter),
            column.default and f"default {column.default}",
            column.on_update and f"on update {column.on_update}",
            None if column.nullable else "not null",
        )
        return " ".join(filter(None, clauses))

    def primary_key(self, structure: TableStructure) -> str:
        return f"primary key ({self.quote_all(structure.primary_key)})"

    def name_constraint(self, name: str | None, constraint: str) -> str:
        return f"constraint {self.quote(name)} {constraint}" if name else constraint

    def index_element(self, index: Index) -> str:
        """A constraint among a table's columns."""
        return self.name_constraint(
            index.name, index.definition or f"unique ({self.quote_all(index.columns)})"
        )

    def index_columns(self, index: Index) -> str:
        listed = (self.quote(c) + (" desc" if c in index.descending else "") for c in index.columns)
        return index.definition or f"({', '.join(listed)})"

    def foreign_key(self, table: Table, key: ForeignKey) -> str:
        rules = {"on delete": key.on_delete, "on update": key.on_update}
        clauses = [
            f"foreign key ({self.quote_all(key.columns)})",
            f"references {self.qualify(parent_of(table, key))}",
            f"({self.quote_all(key.parent_columns)})",
            *(["match full"] if key.match_full else []),
            *(f"{event} {action}" for event, action in rules.items() if action != "no action"),
            *([f"deferrable initially {key.initially}"] if key.initially else []),
        ]
        return self.name_constraint(key.name, " ".join(clauses))

    def add(self, table: Table, element: str) -> str:
        return f"alter table {self.qualify(table)} add {element}"

    def add_indexes(self, table: Table, indexes: Sequence[Index]) -> list[str]:
        return [
            self.add(table, self.index_element(index))
            if index.is_constraint
            else self.create_index(table, index)
            for index in indexes
        ]

    def create_index(self, table: Table, index: Index) -> str:
        head = f"create {'unique ' * index.unique}{self.index} {self.quote(index.name or '')}"
        return f"{head} on {self.qualify(table)} {self.index_columns(index)}"

    def lacks_parent(self, key: ForeignKey, parents: Sequence[Table]) -> str:
        """A condition on the row `c`: it refers to a row that is in none of these tables."""
        ours = [f"c.{self.quote(name)}" for name in key.columns]
        pairs = zip(map(self.quote, key.parent_columns), ours, strict=True)
        same = " and ".join(f"p.{theirs} = {name}" for theirs, name in pairs)
        absent = (f"not exists (select 1 from {self.qualify(p)} p where {same})" for p in parents)
        return " and ".join([*(f"{name} is not null" for name in ours), *absent])

    def insert_into(self, table: Table) -> str:
        """The start of an insert, which `values` or a `select` follows."""
        return f"insert into {self.qualify(table)} ({self.quote_all(table.columns)})"

    def insert(self, table: Table) -> Statement:
        return Statement(f"{self.insert_into(table)} values\n")

    def upsert(self, table: Table) -> Statement:
        """Unless `upserts_in_order`, no key may come twice in one statement."""
        if self.upserts_on_conflict:
            return Statement(self.insert(table).head, f"\n{self.on_conflict(table)}")
        return Statement(
            f"merge into {self.qualify(table)} as t using (values\n",
            f"\n) as s ({self.quote_all(table.columns)})\n{self.merge_actions(table)}",
        )

    def merge_actions(self, table: Table, target: str = "") -> str:
        same = " and ".join(f"t.{key} = s.{key}" for key in map(self.quote, table.keys))
        changes = ", ".join(f"{target}{c} = s.{c}" for c in map(self.quote, table.updated))
        return (
            f"on ({same})\n"
            + (f"when matched then update set {changes}\n" if changes else "")
            + f"when not matched then insert ({self.quote_all(table.columns)})"
            + f" values ({self.quote_all(table.columns, 's.')})"
        )

    def on_conflict(self, table: Table) -> str:
        """What makes an insert an upsert, in the databases that have such a clause."""
        changes = ", ".join(f"{c} = excluded.{c}" for c in map(self.quote, table.updated))
        action = f"update set {changes}" if changes else "nothing"
        return f"on conflict ({self.quote_all(table.keys)}) do {action}"

    def update(self, table: Table, values: Sequence[str], conditions: Sequence[str]) -> str:
        """`values` has an entry for each updated column; `conditions`, such as `= 1`, each key."""
        pairs = zip(map(self.quote, table.updated), values, strict=True)
        changes = ", ".join(f"{name} = {value}" for name, value in pairs)
        return f"update {self.qualify(table)} set {changes}{self._where(table, conditions)}"

    def delete(self, table: Table, conditions: Sequence[str] = ()) -> str:
        """With no conditions, every row goes."""
        where = self._where(table, conditions) if conditions else ""
        return f"delete from {self.qualify(table)}{where}"

    def lock(self, table: Table) -> list[str]:
        """Statements that make a second replace wait, where `clear` alone does not."""
        return []

    def clear(self, table: Table, where: str = "") -> list[str]:
        """Statements that empty this table and no other, once `guards` have passed.

        With a condition, only the rows that meet it go.
        """
        return [self.delete(table) + (where and f" where {where}")]

    def clear_slices(
        self, table: Table, slices: Sequence[Sequence[str]], child: Table | None = None
    ) -> list[str]:
        """Each of `slices` has a condition, such as `= 1`, for each column of `table.slice`.

        With a `child` table, the children of those rows go instead.
        """
        where = any_slice(list(map(self.quote, table.slice)), slices)
        return self.clear(child or table, self.has_parent(child, table, where) if child else where)

    def has_parent(self, child: Table, parent: Table, where: str) -> str:
        """A condition on a child table's row: its parent's row meets `where`."""
        columns = (map(self.quote, names) for names in (child.keys, parent.keys))
        return parent_exists(
            self.qualify(child), self.qualify(parent), zip(*columns, strict=False), where
        )

    def clear_together(self, tables: Sequence[Table]) -> list[str]:
        """As `clear`, for tables that may refer to each other. Parents come first in the list."""
        return [statement for table in reversed(tables) for statement in self.clear(table)]

    def other_than(self, name: str, tables: Sequence[Table]) -> str:
        """A further condition: the table of this `name` is none of these."""
        listed = ", ".join(self.string(table.name.lower()) for table in tables)
        return f" and lower({name}) not in ({listed})" if tables else ""

    def value_guards(self, needs: Sequence[ColumnNeeds]) -> list[str]:
        """Statements that fail unless each of these columns has kept its values."""
        return []

    def falls_short(
        self, needs: ColumnNeeds, places: str = "coalesce(NUMERIC_SCALE, DATETIME_PRECISION)"
    ) -> str:
        """A condition on a column's row in the catalog, whose names SQL Server has in capitals."""
        tests = [f"{places} < {needs.places}"] if needs.places else []
        if needs.lossy_types:
            tests.append(f"DATA_TYPE in ({', '.join(map(self.string, needs.lossy_types))})")
        return f"({' or '.join(tests)})"

    def rollback_guards(self, tables: Sequence[Table], *, allow_views: bool) -> list[str]:
        """Statements that fail unless all these tables can roll back."""
        return []

    def guards(self, table: Table, mode: str, together: Sequence[Table] = ()) -> list[str]:
        """Statements that fail where the table would make this mode do harm without a word.

        A replace may reach the tables that are emptied `together` with this one.
        """
        return []

    def alias(self, table: Table) -> Alias:
        """For a database in which a quoted name must have the table's own letter case."""
        return Alias(table)

    def create_unless_found(self, table: Table, structure: TableStructure) -> list[str]:
        """`create_statements`, for a table that `alias` may find in another letter case."""
        return self.create_statements(table, structure)

    def before_rows(self, table: Table) -> list[str]:
        return []

    def after_rows(self, table: Table) -> list[str]:
        """Statements after which the application's next insert works, though we gave the ids."""
        return []

    def _where(self, table: Table, conditions: Sequence[str]) -> str:
        pairs = zip(map(self.quote, table.keys), conditions, strict=True)
        return " where " + " and ".join(f"{key} {condition}" for key, condition in pairs)


def any_slice(names: Sequence[str], slices: Iterable[Sequence[str]]) -> str:
    each = (" and ".join(map(" ".join, zip(names, own, strict=True))) for own in slices)
    return "(" + "\n  or ".join(each) + ")"


def parent_exists(child: str, parent: str, keys: Iterable[tuple[str, ...]], where: str) -> str:
    same = " and ".join(f"p.{theirs} = {child}.{ours}" for ours, theirs in keys)
    return f"exists (select 1 from {parent} p where {same} and {where})"


def string_parts(
    text: str, special: str, longest: int, function: str, prefix: str = ""
) -> Iterator[str]:
    """Short literals and, for each `special` character, a call of `function` with its code."""
    for place, part in enumerate(re.split(f"({special})", text)):
        if place % 2:
            yield f"{function}({ord(part)})"
            continue
        for start in range(0, len(part), longest):
            yield prefix + "'" + part[start : start + longest].replace("'", "''") + "'"


def concatenate(parts: list[str], operator: str, most: int = 50) -> str:
    """Long chains are nested, since parsers limit the depth of an expression."""
    while len(parts) > 1:
        groups = (parts[start : start + most] for start in range(0, len(parts), most))
        parts = [f"({operator.join(group)})" for group in groups]
    return parts[0]
