"""The structure of new tables: that of their sources, in the target's dialect and names."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import polars as pl

from donkey.core.report import Note
from donkey.core.schema import Column, fold_name, number_names
from donkey.sql.dialects import Dialect, Table
from donkey.sql.dialects.kinds import kind_of
from donkey.sql.structure.defaults import translate_default
from donkey.sql.structure.model import (
    Check,
    ColumnDefinition,
    ForeignKey,
    Index,
    Structure,
    TableStructure,
    match_columns,
)

AS_DECLARED = "as declared"
"""The `kind` of a column that keeps the type of its source."""
# For the columns whose `kind` their source states, as they have no values to show it.
STATED_KINDS = {
    "any number": Column("", untyped=True, numeric=True),
    "date": Column("", pl.Date()),
    "time": Column("", pl.Time()),
    "datetime": Column("", pl.Datetime()),
}


@dataclass(frozen=True)
class Placement:
    """Where one of the source's tables goes."""

    table: Table
    names: Mapping[str, str]
    """The target's name for each of the source's columns that arrives."""
    structure: Callable[[], TableStructure | None]
    """The target's. That of a table which is there already is read only if it is needed."""


class Translator:
    """Defines the new tables of one database or script, and notes what they don't get."""

    def __init__(
        self,
        dialect: Dialect,
        note: Note,
        sources: Structure,
        taken: Iterable[str] = (),
        adapt: Callable[[ColumnDefinition], ColumnDefinition | None] = lambda column: column,
    ) -> None:
        """`taken`: names that no index or constraint may have.

        `adapt` fits a column from a database of the same dialect to this server, if it can.
        """
        self.dialect, self.note, self.sources, self.adapt = dialect, note, sources, adapt
        self._taken = set(map(fold_name, taken))
        self.placed: dict[str, Placement] = {}

    def define(self, name: str, table: Table, columns: Sequence[Column]) -> TableStructure:
        """All but its foreign keys, for the table that the source calls `name`."""
        source = self.sources.get(name) or TableStructure(table.name, {})
        new = TableTranslation(self, source, table, columns)
        structure = new.define()
        for ours, theirs in table.parent.columns.items() if table.parent else ():
            like_parent = replace(
                structure.columns[ours], declared=theirs.declared, collation=theirs.collation
            )
            structure = replace(structure, columns={**structure.columns, ours: like_parent})
        self.placed[name] = Placement(table, new.names, lambda: structure)
        return structure

    def place(
        self,
        name: str,
        table: Table,
        columns: Sequence[Column],
        structure: Callable[[], TableStructure | None],
    ) -> None:
        """A table that is there already, to which new ones may refer."""
        if source := self.sources.get(name):
            theirs = dict(zip((column.name for column in columns), table.columns, strict=True))
            matched = match_columns(source.columns, columns)
            names = {old: theirs[column.name] for old, column in matched.items()}
            self.placed[name] = Placement(table, names, structure)

    def foreign_keys(self, name: str) -> list[ForeignKey]:
        """Call it once, when the table's parents are placed, or never will be."""
        source, child = self.sources.get(name), self.placed[name]
        keys = [child.table.parent.key] if child.table.parent else []
        for key in source.foreign_keys if source else ():
            found = self._foreign_key(key, child)
            if isinstance(found, ForeignKey):
                keys.append(found)
            else:
                self.leave_out(child.table, f"the foreign key {key}, as {found}")
        return keys

    def _foreign_key(self, key: ForeignKey, child: Placement) -> ForeignKey | str:
        """The key in the target, or why it can't be there."""
        parent = None if key.parent_schema else self.placed.get(key.parent)
        if not (parent and (theirs := parent.structure()) and (ours := child.structure())):
            return f"{key.parent} is not copied"
        columns = [child.names.get(name, "") for name in key.columns]
        parent_columns = [parent.names.get(name, "") for name in key.parent_columns]
        if not (parent_columns and all(columns + parent_columns)):
            return "one of its columns is not copied"
        unique = [theirs.primary_key, *(i.columns for i in theirs.indexes if i.unique)]
        if set(parent_columns) not in map(set, unique):
            return "it refers to no unique key"
        pairs = zip(columns, parent_columns, strict=True)
        if any(ours.columns[a].kind != theirs.columns[b].kind for a, b in pairs):
            return "its columns differ in type"
        is_far = parent.table.schema != child.table.schema
        wanted = replace(
            key,
            columns=columns,
            parent=parent.table.name,
            parent_columns=parent_columns,
            parent_schema=parent.table.schema if is_far else None,
            name=self.take_name("constraint", key.name, child.table),
        )
        possible = self.dialect.limit_foreign_key(wanted, is_circular=parent is child)
        for option in ("on_delete", "on_update"):
            action = getattr(wanted, option)
            if action not in (getattr(possible, option), "restrict"):
                rule = f"{option.replace('_', ' ')} {action}"
                self.leave_out(child.table, f"the rule {rule} of the foreign key {key}")
        if wanted.initially and not possible.initially:
            self.leave_out(child.table, f"the deferring of the foreign key {key}")
        return possible

    def take_name(self, kind: str, wanted: str | None, table: Table) -> str | None:
        """That name for an "index" or a "constraint" or, if it is taken, one like it."""
        if wanted is None:
            return None
        scope = "" if kind in self.dialect.schema_wide_names else f"{table.name}\0{kind}\0"
        stem = re.sub(r"\W", "_", f"{table.name}_{wanted}").encode()[:54].decode(errors="ignore")
        name = next(
            name
            for name in chain([wanted], number_names(stem))
            if fold_name(scope + name) not in self._taken and not self.dialect.name_fault(name)
        )
        self._taken.add(fold_name(scope + name))
        return name

    def leave_out(self, table: Table, what: str) -> None:
        self.note(f"{table.name} lacks {what}")


class TableTranslation:
    """Works out one table's structure from its source's, and from the columns that arrive."""

    def __init__(
        self,
        translator: Translator,
        source: TableStructure,
        table: Table,
        columns: Sequence[Column],
    ) -> None:
        self._translator, self._dialect = translator, translator.dialect
        self._source, self._table, self._columns = source, table, columns
        self._matched = match_columns(source.columns, columns)
        self.names = {old: column.name for old, column in self._matched.items()}
        self._olds = {new: source.columns[old] for old, new in self.names.items()}
        self._is_same_dialect = source.dialect == self._dialect.name
        self._primary_key = table.keys or self._rename(source.primary_key)
        counted = (n for n in (*source.primary_key, *source.columns) if source.columns[n].counter)
        self._first_counter = next(counted, None)
        self._keys = [self._primary_key] + [self._rename(k.columns) for k in source.foreign_keys]
        self._keys += [self._rename(i.columns) for i in source.indexes if self._needs_key_types(i)]

    def define(self) -> TableStructure:
        for extra in self._source.extras:
            self._leave_out(extra)
        defined = {column.name: self._define_column(column) for column in self._columns}
        self._follow_parents(defined)
        self._changed = [
            old
            for old in self._source.columns
            if self.names.get(old) != old or defined[old].kind != AS_DECLARED
        ]
        defined = {name: self._with_formula(column) for name, column in defined.items()}
        is_whole = self._is_same_dialect and not self._changed and len(defined) == len(self.names)
        return TableStructure(
            self._table.name,
            defined,
            self._primary_key,
            list(self._indexes(defined)),
            checks=list(self._checks()),
            options=self._source.options if is_whole else "",
            dialect=self._dialect.name,
        )

    def _leave_out(self, what: str) -> None:
        self._translator.leave_out(self._table, what)

    def _rename(self, names: Sequence[str]) -> list[str]:
        """Nothing, unless all of the columns arrive."""
        return [self.names[name] for name in names] if self.names.keys() >= set(names) else []

    def _can_keep(self, sql: str) -> bool:
        """Whether the source's SQL means the same here."""
        named = (re.search(rf"(?i)(?<!\w){re.escape(old)}(?!\w)", sql) for old in self._changed)
        return self._is_same_dialect and not any(named)

    def _needs_key_types(self, index: Index) -> bool:
        """A mere index must not limit the length of a text."""
        olds = (self._source.columns[name] for name in index.columns)
        room = self._dialect.most_key_characters // (len(index.columns) or 1)
        return index.unique or all(
            (old.length or room + 1) <= room
            or old.name not in self._matched
            or kind_of(self._matched[old.name]) not in ("text", "json", "binary")
            for old in olds
        )

    # Columns.

    def _define_column(self, column: Column) -> ColumnDefinition:
        name, old = column.name, self._olds.get(column.name)
        if old and self._is_same_dialect and column.is_as_read:
            has_type = old.declared or self._dialect.name == "sqlite"
            if has_type and self._fits_keys(column) and (kept := self._translator.adapt(old)):
                is_nullable = kept.nullable and name not in self._table.keys
                return replace(kept, name=name, nullable=is_nullable, kind=AS_DECLARED)
        old = old or ColumnDefinition(name, "")
        column = self._with_known_type(column, old)
        length = old.length if column.is_as_read else None
        keys = [key for key in self._keys if name in key]
        declared = self._dialect.column_type(column, max(keys, key=len, default=()), length)
        if reason := self._dialect.why_text(column):
            self._translator.note(f"{self._table.name}.{name} is stored as text: {reason}")
        new = ColumnDefinition(
            name, declared, old.nullable and name not in self._primary_key, kind=kind_of(column)
        )
        if old.counter:
            may_count = self._dialect.has_several_counters or old.name == self._first_counter
            if may_count and column.dtype.is_integer():
                new = self._dialect.with_counter(new, self._primary_key)
        elif old.default:
            default = translate_default(old.default, self._source.dialect, column, self._dialect)
            new = replace(new, default=default)
        self._note_losses(old, new)
        return new

    def _fits_keys(self, column: Column) -> bool:
        """Not where the job makes a key of a text that may be too long for one."""
        old = self._olds[column.name]
        is_new_key = column.name in self._table.keys and old.name not in self._source.primary_key
        is_long = kind_of(column) in ("text", "json", "binary") and not old.length
        return not (is_new_key and is_long and self._dialect.limits_keys)

    def _with_known_type(self, column: Column, old: ColumnDefinition) -> Column:
        if column.is_as_read and column.untyped and old.kind in STATED_KINDS:
            return replace(STATED_KINDS[old.kind], name=column.name)
        # No database counts in the decimal that would hold any unsigned number.
        if column.dtype == pl.UInt64 and (old.kind == "integer" or self._is_id(old)):
            return replace(column, dtype=pl.Int64())
        return column

    def _is_id(self, old: ColumnDefinition) -> bool:
        """Whether it is a counter, or refers to one."""
        return bool(old.counter) or any(
            parent.columns.get(theirs, old).counter
            for key, theirs in self._references(old.name)
            if (parent := self._translator.sources.get(key.parent))
        )

    def _references(self, old: str) -> list[tuple[ForeignKey, str]]:
        """The foreign keys that a column of the source is in, each with the column it refers to."""
        return [
            (key, theirs)
            for key in self._source.foreign_keys
            for ours, theirs in zip(key.columns, key.parent_columns, strict=False)
            if ours == old and not key.parent_schema
        ]

    def _note_losses(self, old: ColumnDefinition, new: ColumnDefinition) -> None:
        # Every text in MySQL has a collation, so naming them would tell nothing.
        has_collation = old.collation and self._source.dialect != "mysql"
        lost = {
            "the counter": old.counter and not new.counter,
            f"the default {old.default}": old.default and not (new.default or new.counter),
            f"the rule on update {old.on_update}": old.on_update,
            f"the collation {old.collation}": has_collation,
            f"{old.restriction}": old.restriction,
        }
        for what in filter(lost.get, lost):
            self._leave_out(f"{what} of {new.name}")

    def _follow_parents(self, defined: dict[str, ColumnDefinition]) -> None:
        """A column that refers to another gets its type, unless the job has given it one."""
        for old, column in self._matched.items():
            for key, theirs in self._references(old):
                ours, parent = defined[column.name], self._find_parent(key, theirs, defined)
                if not parent or not (column.is_as_read or parent.kind is None):
                    continue
                if parent.kind != ours.kind or ours.kind == "decimal":
                    defined[column.name] = replace(
                        ours, declared=parent.declared, collation=parent.collation, kind=parent.kind
                    )

    def _find_parent(
        self, key: ForeignKey, theirs: str, defined: Mapping[str, ColumnDefinition]
    ) -> ColumnDefinition | None:
        if key.parent == self._source.name:
            return defined.get(self.names.get(theirs, ""))
        parent = self._translator.placed.get(key.parent)
        structure = parent and parent.structure()
        return structure.columns.get(parent.names.get(theirs, "")) if parent and structure else None

    def _with_formula(self, column: ColumnDefinition) -> ColumnDefinition:
        old = self._olds.get(column.name)
        if not (old and old.generated) or (column.generated and self._can_keep(old.generated)):
            return column
        self._leave_out(f"the formula of {column.name}, and holds its values")
        return replace(column, generated=None)

    # Indexes and checks.

    def _indexes(self, defined: Mapping[str, ColumnDefinition]) -> Iterator[Index]:
        old_key, indexes = self._source.primary_key, list(self._source.indexes)
        if old_key and not self._rename(old_key):
            self._leave_out(f"the primary key ({', '.join(old_key)})")
        elif old_key and set(self._rename(old_key)) != set(self._primary_key):
            indexes.insert(0, Index(None, old_key, unique=True, is_constraint=True))
        for index in indexes:
            new = self._translate_index(index, defined)
            if new is None:
                self._leave_out(f"the index {index.name or index.definition}")
                continue
            wanted = new.name or (None if new.is_constraint else f"{self._table.name}_key")
            kind = "constraint" if new.is_constraint and self._dialect.limits_keys else "index"
            yield replace(new, name=self._translator.take_name(kind, wanted, self._table))

    def _translate_index(
        self, index: Index, defined: Mapping[str, ColumnDefinition]
    ) -> Index | None:
        columns = self._rename(index.columns)
        if index.definition and self._can_keep(index.definition):
            return replace(index, columns=columns)
        descending = self._rename(index.descending)
        plain = Index(index.name, columns, index.unique, index.is_constraint, descending)
        return self._dialect.limit_index(plain, defined, self._primary_key) if columns else None

    def _checks(self) -> Iterator[Check]:
        for check in self._source.checks:
            if self._can_keep(check.definition):
                name = self._translator.take_name("constraint", check.name, self._table)
                yield replace(check, name=name)
            else:
                self._leave_out(
                    f"the check {check.name}" if check.name else f"the {check.definition}"
                )


def define_plain_table(
    dialect: Dialect, note: Note, table: Table, columns: Sequence[Column]
) -> TableStructure:
    """One that has no source: only its columns, and `table.keys` as its primary key."""
    translator = Translator(dialect, note, {})
    structure = translator.define(table.name, table, columns)
    return replace(structure, foreign_keys=translator.foreign_keys(table.name))
