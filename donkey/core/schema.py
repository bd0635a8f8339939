"""The columns of a stream of rows, known before the first row."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

import polars as pl
from polars.datatypes import DataTypeClass

from donkey.core.errors import (
    ColumnError,
    ConfigError,
    DataError,
    MissingColumn,
    did_you_mean,
    list_some,
)

T = TypeVar("T")

# Over a name's characters, each as its kind: upper case, lower case, or another part of a word.
WORD = re.compile(r"U+(?=Ull)|U+[lo]*|[lo]+")
KINDS = {"Lu": "U", "Lt": "U", "Ll": "l"}

UNIT_DIGITS = {"ms": 3, "us": 6, "ns": 9}
CHANGE = "CHANGE"
"""The column in which a diff says what to do with each row, and from which a table reads it."""
NO_RECORDS = "no_records"
"""The key in `Schema.notes` of an input whose records would name the columns, and that has none."""
SOMETIMES_ABSENT = "sometimes_absent"
"""The key in `Schema.notes` of the names of the columns that some records leave out."""
VALUELESS = "valueless"
"""The key in `Schema.notes` of the paths at which records hold only nulls, or empty lists."""
FIELDS_UNKNOWN = "fields_unknown"
"""The key in `Schema.notes` of the columns in which `flatten` found no values, so no fields."""
NAMING = "naming"
"""The key in `Schema.notes` of the function that restyled the columns' names."""
KEYS_AS_TEXT = "keys_as_text"
"""The key in `Schema.notes` of whether a diff matched text, which a table may take more loosely."""
RESPELT_KEYS = "respelt_keys"
"""The key in `Schema.notes` of the key columns that an update also sets: `ann` may now be `Ann`."""


@dataclass(frozen=True)
class Spelling:
    """How a column's text spells its values, for whichever part converts it."""

    format: str | None = None
    timezone: str = "UTC"
    decimal: str = "."
    thousands: str | None = None
    round: str | None = None
    prefix: str = "input"
    """The prefix of the keys that set these, for hints."""
    nulls: tuple[str, ...] = ()
    """The stated spellings of null, for hints."""
    can_trim: bool = False
    """Whether the Slurper has the key `trim`, for hints."""


@dataclass(frozen=True)
class Column:
    name: str
    dtype: pl.DataType = field(default_factory=pl.String)
    untyped: bool = False
    """Text that nobody has typed, as a CSV cell is: it may yet spell a number or a date."""
    json: bool = False
    """Text that holds one JSON value."""
    spelling: Spelling = Spelling()
    mixed: bool = False
    """JSON only because it mixes strings, numbers and booleans: most targets take it as text."""
    numeric: bool = False
    """Untyped only because its numbers' places differ from row to row, as a quotient's do."""
    verbatim: bool = False
    """Read as its database stores it, for a column of the same type, which needs no conversion."""
    read_as: "Column | None" = field(default=None, compare=False, repr=False)
    """What it was in the table that the job reads, before any step renamed or retyped it."""

    @property
    def is_as_read(self) -> bool:
        """Whether it comes from the table that the job reads, and has kept its type."""
        read = self.read_as
        return read is not None and (read.dtype, read.json, read.untyped) == (
            self.dtype,
            self.json,
            self.untyped,
        )

    @property
    def is_declared_text(self) -> bool:
        """Whether it is text by its type, and so is never taken for a number or a date."""
        return self.dtype == pl.String and not (self.untyped or self.json)

    @property
    def spells_numbers(self) -> bool:
        """Whether it is `numeric`, and no step has given it a type since."""
        return self.numeric and self.untyped


class Schema:
    """Columns in order, and `notes` that one part leaves for a later one."""

    def __init__(self, columns: Iterable[Column], notes: Mapping[str, Any] | None = None) -> None:
        self.columns = tuple(columns)
        self.notes: Mapping[str, Any] = notes or {}
        self.names = [column.name for column in self.columns]
        for name, count in Counter(self.names).items():
            if count > 1:
                raise DataError(f"{count} columns are named {name}")

    @classmethod
    def of(cls, dtypes: Mapping[str, pl.DataType]) -> "Schema":
        """Typed columns, such as those of a DataFrame's schema."""
        return cls(Column(name, dtype) for name, dtype in dtypes.items())

    @classmethod
    def of_text(cls, names: Iterable[str]) -> "Schema":
        """Untyped columns, such as those of a CSV file."""
        return cls(Column(name, untyped=True) for name in names)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def __repr__(self) -> str:
        return f"Schema({list(self.columns)})"

    @property
    def dtypes(self) -> dict[str, pl.DataType]:
        return {column.name: column.dtype for column in self}

    @property
    def is_unknown(self) -> bool:
        """Whether no record named the columns. No row will come, and `require` grants any name."""
        return NO_RECORDS in self.notes

    def may_have(self, name: str) -> bool:
        """Whether flattening might have given this column, had the input held any values."""
        return any(is_within(name, outer) for outer in self.notes.get(FIELDS_UNKNOWN, ()))

    def with_columns(self, columns: Iterable[Column]) -> "Schema":
        """Replace the columns of the same names, and add the others at the end."""
        by_name = {column.name: column for column in (*self, *columns)}
        return Schema(by_name.values(), self.notes)

    def find(self, name: str, asked_by: str = "") -> Column | None:
        """The column that a user means: exact spelling first, then any case and outer spaces."""
        fits = self._by_folded_name.get(fold_name(name), [])
        exact = [c for c in fits if c.name == name] or [
            c for c in fits if c.name.strip() == name.strip()
        ]
        fits = exact or fits
        if len(fits) > 1:
            both = " and ".join(column.name for column in fits)
            raise ColumnError(_with_key(asked_by, f"{name} fits both {both}"), "Spell it exactly.")
        return fits[0] if fits else None

    def require(self, name: str, asked_by: str = "") -> Column:
        """As `find`, with an error that offers the nearest name. `asked_by` is the key at fault."""
        if column := self.find(name, asked_by):
            return column
        if self.is_unknown:
            return Column(name, untyped=True)
        error = MissingColumn(
            _with_key(asked_by, f"there is no column {name}"),
            did_you_mean(name, self.names) or f"The columns are: {list_some(self.names)}",
        )
        error.name = name
        raise error

    def by_column(self, stated: Mapping[str, T], key: str) -> dict[str, T]:
        """The values of the keys `key.COLUMN`, by the exact names of their columns."""
        spelt: dict[str, str] = {}
        for name in stated:
            column = self.require(name, f"{key}.{name}").name
            if (twin := spelt.setdefault(column, name)) != name:
                raise ConfigError(f"both {key}.{twin} and {key}.{name} name {column}")
        return {column: stated[name] for column, name in spelt.items()}

    @cached_property
    def _by_folded_name(self) -> dict[str, list[Column]]:
        groups: dict[str, list[Column]] = {}
        for column in self:
            groups.setdefault(fold_name(column.name), []).append(column)
        return groups


def is_pattern(name: str) -> bool:
    """Whether Polars would take a user's name for a pattern that picks columns."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def cell(name: str) -> pl.Expr:
    """`pl.col` for a user's name, even one like a pattern."""
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern(name) else name)


def drop_name(values: pl.Series) -> pl.Series:
    """For a Series' methods, many of which would take a user's name for a pattern."""
    return values.alias("_")


def values_in(rows: pl.DataFrame, name: str) -> pl.Series:
    """As `drop_name`, but it keeps a name for messages: a space after a pattern makes it none."""
    values = rows.get_column(name)
    return values.alias(f"{name} ") if is_pattern(name) else values


def fields_in(structs: pl.Series) -> list[pl.Series]:
    """A struct's fields in order, under names that are no patterns."""
    numbers = [str(at) for at, _ in enumerate(structs.struct.fields)]
    return drop_name(structs).struct.rename_fields(numbers).struct.unnest().get_columns()


def element_of(dtype: pl.List | pl.Array) -> pl.DataType:
    return instance(dtype.inner)


def instance(dtype: pl.DataType | DataTypeClass) -> pl.DataType:
    """Polars returns an inner type as its class or as an instance, whichever it was given."""
    return dtype if isinstance(dtype, pl.DataType) else cast(pl.DataType, dtype())


def fold_name(name: str) -> str:
    """A column's name, less what users may vary."""
    return name.strip().casefold()


def snake_case(name: str) -> str:
    """Its words in lower case, in any script.

    >>> names = ("Unit Price ($)", "XMLFile2Name", "userIDs", "ÄpfelÜbrig", "नाम")
    >>> [snake_case(name) for name in names]
    ['unit_price', 'xml_file2_name', 'user_ids', 'äpfel_übrig', 'नाम']
    """
    name = unicodedata.normalize("NFC", name)
    categories = map(unicodedata.category, name)
    kinds = "".join(KINDS.get(c, "o" if c[0] in "LMN" else " ") for c in categories)
    words = (name[word.start() : word.end()] for word in WORD.finditer(kinds))
    return "_".join(words).lower() or name


def number_names(stem: str) -> Iterator[str]:
    """`stem`, `stem_2`, `stem_3` and so on, from which to take the first that is free."""
    yield stem
    yield from (f"{stem}_{number}" for number in itertools.count(2))


def match_name(name: str, known: Iterable[str]) -> str | None:
    """The name that a user means: exact spelling first, then any letter case."""
    fits = sorted({other for other in known if fold_name(other) == fold_name(name)})
    if name in fits:
        return name
    if len(fits) > 1:
        raise ConfigError(f"{name} fits both {' and '.join(fits)}", "Spell it exactly.")
    return fits[0] if fits else None


def is_within(name: str, outer: str) -> bool:
    """Whether it is the name that flattening gives to some field of the column `outer`."""
    return fold_name(name).startswith(f"{fold_name(outer)}_")


def _with_key(key: str, message: str) -> str:
    return f"{key}: {message}" if key else message
