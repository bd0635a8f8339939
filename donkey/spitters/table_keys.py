"""The keys that say how rows go into a table, whether by a script or by a connection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ColumnError, ConfigError, DataError
from donkey.core.fields import Prefix, Sql
from donkey.core.schema import (
    CHANGE,
    KEYS_AS_TEXT,
    RESPELT_KEYS,
    SOMETIMES_ABSENT,
    Column,
    Schema,
    match_name,
    values_in,
)
from donkey.core.services import injected
from donkey.sql.address import split_table_name
from donkey.sql.dialects import Dialect, Table
from donkey.sql.service import Databases
from donkey.sql.statements import read_statements
from donkey.sql.structure.model import match_columns
from donkey.sql.table_set import TableSet, child_job
from donkey.templates.tokens import refuse_tokens

PARENT = "parent"
"""The key in `Schema.notes` of what the rows of a child table refer to."""
CHANGES = ("insert", "update", "delete")
MOST_SLICES = 1_000_000


@dataclass(frozen=True)
class Load:
    """The keys, checked against the rows that come. Names are spelt as the rows spell them."""

    table: Table
    columns: tuple[Column, ...]
    """What goes into the table: all but the column `change`."""
    change: str | None = None
    """With `mode=changes`, the column that says what to do with each row."""
    is_unknown: bool = False
    """No record named the columns: no row will come, and no table can be made from them."""
    sometimes_absent: Sequence[str] = ()
    """The columns that an upsert would set to null, where a record merely leaves them out."""
    keeps_inserts: bool = False
    """Whether no delete is meant for a row that came as an insert."""

    def without(self, names: Sequence[str]) -> "Load":
        """Less the columns that the table computes."""
        columns = tuple(column for column in self.columns if column.name not in names)
        return replace(self, table=self.table.without(names), columns=columns)

    def with_known_changes(self, batch: Batch) -> Batch:
        """Spell each change in small letters, and reject the rows that name none."""
        if self.change is None:
            return batch
        stated = batch.rows[self.change]
        changes = stated.cast(pl.String).str.strip_chars().str.to_lowercase()
        unknown = ~changes.is_in(CHANGES).fill_null(False)
        batch = batch.with_rows(batch.rows.with_columns(changes))
        return batch.reject_where(unknown, stated, "is not insert, update or delete")

    def with_whole_keys(self, batch: Batch) -> Batch:
        """Reject the rows with a null key, which an upsert would add again on every run."""
        for key in self.table.keys:
            values = values_in(batch.rows, key)
            if values.has_nulls():
                batch = batch.reject_where(values.is_null(), values, "can't be a key")
        return batch


class SliceValues:
    """The different values that have come in the columns of `slice`."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._frames: list[pl.DataFrame] = []

    def add(self, values: pl.DataFrame) -> None:
        self._frames.append(values.unique(maintain_order=True))
        if sum(map(len, self._frames)) > 2 * MOST_SLICES:
            self._frames = [self.collect()]

    def collect(self) -> pl.DataFrame:
        if not self._frames:
            return pl.DataFrame()
        values = pl.concat(self._frames).unique(maintain_order=True)
        if values.height > MOST_SLICES:
            raise DataError(
                f"{self._key}: the rows have over {MOST_SLICES:,} slices",
                "To replace rows by their key, use mode=upsert.",
            )
        return values


@dataclass(frozen=True, kw_only=True)
class TableKeys:
    table: str
    """The table, as `name` or `schema.name`. Quote a part that holds a dot."""
    mode: Literal["append", "replace", "upsert", "changes"] = "append"
    """Whether to add rows, replace all rows, add or update by `keys`, or apply a diff's
    `CHANGE`."""
    keys: tuple[str, ...] = ()
    """The columns that identify a row, and the key of a new table. Default: the primary key."""
    update: tuple[str, ...] | None = None
    """The columns that an upsert or an update changes. Default: all but the keys; empty: none."""
    slice: tuple[str, ...] = ()
    """With `replace`, delete only the rows whose values in these columns occur in the input."""
    children: tuple[str, ...] = ()
    """List columns to write to child tables, each named `TABLE_COLUMN`."""
    allow_empty: bool = False
    """Let `replace` empty the table if the input has no rows."""
    create: bool | None = None
    """Create the table if it is missing. Default: yes in a database, no in a script."""
    before: Sql | None = None
    """SQL to run before the rows are written, in the same transaction."""
    after: Sql | None = None
    """SQL to run after the rows are written, in the same transaction."""
    prefix: Prefix = "output"
    databases: Databases = injected(Databases)
    table_set: TableSet = injected(TableSet)

    def __post_init__(self) -> None:
        key, by_key = self.prefix, self.mode in ("upsert", "changes")
        self.split_table()
        for option, text in (("table", self.table), ("before", self.before), ("after", self.after)):
            refuse_tokens(text, f"{key}.{option}")
        if self.update is not None and not by_key:
            raise ConfigError(f"{key}.update needs {key}.mode=upsert or changes")
        if self.slice and self.mode != "replace":
            raise ConfigError(f"{key}.slice needs {key}.mode=replace")
        listed = self.children if self.update is None else self.update
        if kept := [name for name in self.children if not match_name(name, listed)]:
            raise ConfigError(f"{key}.update must list {kept[0]}: children are always replaced")

    @property
    def child_lists(self) -> Sequence[str]:
        return self.children

    def child_table(self, column: str) -> str:
        return f"{self.split_table()[1]}_{column}"

    def for_child(self, table: str, column: str, keys: tuple[str, ...]) -> Self:
        """The same Spitter, for the table of one list. It only inserts."""
        current = self.table_set.current and child_job(self.table_set.current, column)
        return replace(
            self,
            table=table,
            mode="replace" if self.mode == "replace" and not self.slice else "append",
            slice=(),
            keys=keys,
            update=None,
            children=(),
            allow_empty=True,
            before=None,
            after=None,
            table_set=replace(self.table_set, current=current),
        )

    def split_table(self) -> tuple[str | None, str]:
        """The schema, if one is given, and the table's own name."""
        return split_table_name(self.table, f"{self.prefix}.table")

    def load(self, schema: Schema, target_key: Callable[[], Sequence[str]] = tuple) -> Load:
        """Check the keys against the rows that will come. `target_key` finds the primary key."""
        stated = self.keys or self._default_keys(schema, target_key)
        if schema.is_unknown:  # No row comes, so the table need have only the stated columns.
            schema = Schema([], schema.notes).with_columns(
                map(schema.require, (*stated, *self.slice, *(self.update or ())))
            )
        change = self._change_column(schema) if self.mode == "changes" else None
        lists = self._require_columns(schema, self.children, "children")
        written = Schema(column for column in schema if column.name not in (change, *lists))
        if not (written.names or schema.is_unknown):
            raise DataError(f"there are no columns to write to {self.table}")
        keys = self._require_columns(written, stated, "keys")
        listed = tuple(name for name in self.update or () if not match_name(name, self.children))
        updated = (
            written.names
            if self.update is None
            else self._require_columns(written, listed, "update")
        )
        respelt = schema.notes.get(RESPELT_KEYS, ()) if change and self.update is None else ()
        updated = [column for column in updated if column not in keys or column in respelt]
        owner, name = self.split_table()
        table = Table(
            name,
            written.names,
            keys,
            updated,
            owner,
            self._require_columns(written, self.slice, "slice"),
        )
        table = replace(table, parent=schema.notes.get(PARENT))
        optional = schema.notes.get(SOMETIMES_ABSENT, ())
        may_erase = self.mode == "upsert" and self.update is None
        absent = [column for column in updated if may_erase and column in optional]
        keeps_inserts = bool(change and schema.notes.get(KEYS_AS_TEXT))
        return Load(table, written.columns, change, schema.is_unknown, absent, keeps_inserts)

    def _default_keys(
        self, schema: Schema, target_key: Callable[[], Sequence[str]]
    ) -> tuple[str, ...]:
        if self.mode not in ("upsert", "changes") and not self.children:
            return ()
        if keys := target_key():
            return tuple(keys)
        source_key = self.databases.source_key()
        matched = match_columns(source_key, schema.columns)
        if source_key and len(matched) == len(source_key):
            return tuple(matched[name].name for name in source_key)
        asking = "children" if self.children else f"mode={self.mode}"
        raise ConfigError(
            f"{self.prefix}.keys is missing: {self.prefix}.{asking} needs it",
            "There is no primary key to go by. List the columns that identify a row.",
        )

    def erasure_error(self, column: str) -> ColumnError:
        return ColumnError(
            f"some records leave out {column}, so an upsert would erase its stored values",
            f"List the columns that it may change in {self.prefix}.update.",
        )

    def statements(self, option: Literal["before", "after"], dialect: Dialect) -> list[str]:
        """The statements of `before` or `after`. One that would commit the rows is refused."""
        stated = getattr(self, option) or ""
        return read_statements(stated, f"{self.prefix}.{option}", dialect)

    def check_not_emptied(self, rows: int) -> None:
        """Call it after the last row."""
        if self.mode == "replace" and not (rows or self.slice or self.allow_empty):
            raise DataError(
                f"there are no rows, so replacing would empty {self.table}",
                f"If that is intended, set {self.prefix}.allow_empty=true",
            )

    def _change_column(self, schema: Schema) -> str:
        if column := schema.find(CHANGE, f"{self.prefix}.mode"):
            return column.name
        if schema.is_unknown:
            return CHANGE
        raise ColumnError(
            f"{self.prefix}.mode=changes needs a column {CHANGE}: insert, update or delete",
            "A diff step adds it.",
        )

    def _require_columns(self, schema: Schema, names: tuple[str, ...], option: str) -> list[str]:
        asked_by = f"{self.prefix}.{option}"
        return list(dict.fromkeys(schema.require(name, asked_by).name for name in names))
