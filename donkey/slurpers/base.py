"""The keys that every Slurper takes, and those that every Slurper of files takes."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.fields import Location, Prefix, Separator
from donkey.core.paths import RemotePath, display, with_storage
from donkey.core.report import Report
from donkey.core.roles import Bindable, Source
from donkey.core.schema import Column, Spelling, fold_name, snake_case
from donkey.core.services import Progress, injected
from donkey.files.changes import refusing_changes
from donkey.files.names import glob_root
from donkey.files.reading import InputFile
from donkey.files.services import InputFiles
from donkey.formats.glob_columns import GlobColumns
from donkey.slurpers.shaping import Nulls, Provenance, SnakeNames, Types, limit_rows
from donkey.types.names import with_type


@dataclass(frozen=True, kw_only=True)
class Input(ABC):
    """A Slurper that need only `read`: what these keys ask for is done for it."""

    null: tuple[str, ...] = ()
    """Values to read as null, such as `NA,-`."""
    max_rows: int | None = None
    """Stop after this many rows."""
    names: Literal["keep", "snake"] = "keep"
    """`snake` turns `Unit Price` into `unit_price`."""
    source_column: str | None = None
    """Add a column of this name that holds the file's name, or its path below a glob's folder."""
    line_column: str | None = None
    """Add a column of this name that holds the row's line number in the file."""
    type: Mapping[str, str] = field(default_factory=dict)
    """The column's type. A value that it can't hold exactly is a bad row."""
    types: Literal["keep", "guess"] = "keep"
    """`guess` looks at all rows, and gives each untyped column the type that fits them."""
    guess_only: tuple[str, ...] | None = None
    """With `types=guess`, guess only these columns. A name that is missing is ignored."""
    prefer_double: bool | None = None
    """Guess `double` for numbers of over 15 digits, if that is exact. Default: only for SQLite."""
    format: Mapping[str, str] = field(default_factory=dict)
    """The column's format: strftime, `epoch`, `epoch_ms`, `accounting`, or a pair such as `Y/N`."""
    timezone: str = "UTC"
    """The time zone of timestamps that have no offset."""
    decimal: str = "."
    """The decimal separator: `.` or `,`."""
    thousands: Separator | None = None
    """The thousands separator."""
    round: Mapping[str, str] = field(default_factory=dict)
    """How to round values that don't fit the column's type, such as `half_up`."""
    prefix: Prefix = "input"
    progress: Progress = injected(Progress)
    report: Report = injected(Report)

    reads_nulls: ClassVar[bool] = False
    """Whether `read` itself applies `null`, as it must where quotes make a spelling text."""
    can_trim: ClassVar[bool] = False
    """Whether it takes the key `trim`, which a message may then suggest."""
    quotes_text: ClassVar[bool] = False
    """Whether the format has numbers of its own, so that digits in a string are meant as text."""

    def __post_init__(self) -> None:
        if self.max_rows is not None and self.max_rows < 0:
            raise ConfigError(f"{self.prefix}.max_rows can't be negative")

    @abstractmethod
    def read(self) -> AbstractContextManager[Source]:
        """The rows as the source holds them."""

    @contextmanager
    def open(self) -> Iterator[Source]:
        with self.read() as source, ExitStack() as cleanup:
            if self.max_rows is not None:
                batches = limit_rows(source.batches, self.max_rows, self.progress)
                source = replace(source, batches=batches, is_limited=True)
            yield replace(source, garglers=[*source.garglers, *self._shaping_steps(cleanup)])

    def stated_for(self, name: str, option: Mapping[str, str]) -> str | None:
        """The option's value for a column by the source's name, for a Slurper that picks types."""
        name = snake_case(name) if self.names == "snake" else name
        in_any_case = (value for key, value in option.items() if fold_name(key) == fold_name(name))
        return option.get(name) or next(in_any_case, None)

    def is_typed_as_text(self, name: str) -> bool:
        """If so, its numbers must not pass through a double, which would make `10` into `10.0`."""
        stated, key = self.stated_for(name, self.type), f"{self.prefix}.type.{name}"
        return stated is not None and with_type(Column(name), stated, key).dtype == pl.String

    def _shaping_steps(self, cleanup: ExitStack) -> Iterator[Bindable]:
        if self.names == "snake":
            yield SnakeNames(self.prefix)
        if self.null and not self.reads_nulls:
            yield Nulls(self.null)
        spelling = Spelling(
            timezone=self.timezone,
            decimal=self.decimal,
            thousands=self.thousands,
            prefix=self.prefix,
            nulls=self.null,
            can_trim=self.can_trim,
        )
        yield (stated := Types(self.type, self.format, self.round, spelling))
        if self.types == "guess":
            from donkey.slurpers.guessed_types import GuessedTypes

            doubles = bool(self.prefer_double)
            yield GuessedTypes(
                stated,
                self.guess_only,
                self.quotes_text,
                doubles,
                self.progress,
                self.report,
                cleanup,
            )
        if self.source_column or self.line_column:
            yield Provenance(self.source_column, self.line_column, self._folder(), self.prefix)

    def _folder(self) -> str:
        return ""


@dataclass(frozen=True, kw_only=True)
class FileInput(Input):
    filename: Location
    """A path, URL or glob, or `-` for stdin. `.gz`, `.zst`, `.bz2`, `.xz`, `.zip` are unpacked."""
    member: str | None = None
    """Which files to read from a `.zip`: a name or a pattern. Default: its only data file."""
    storage: Mapping[str, str] = field(default_factory=dict, repr=False)
    """An option of a remote file's store, such as `endpoint_url`, `key` or `secret`."""
    union: bool = False
    """Allow the files of a glob to have different columns. A missing one is null."""
    input_files: InputFiles = injected(InputFiles)

    merges_files: ClassVar[bool] = False
    """Whether the columns depend on all of a glob's files, with or without `union`."""

    @contextmanager
    def open(self) -> Iterator[Source]:
        with refusing_changes(self._watched_files()), super().open() as source:
            yield replace(source, name=display(self.filename))

    @property
    def location(self) -> Path | RemotePath:
        return with_storage(self.filename, self.storage)

    def _watched_files(self) -> list[InputFile]:
        return self.input_files.match(self.location, self.prefix, self.member)

    def files(self) -> list[InputFile]:
        return self.input_files.find(self.location, self.prefix, self.member)

    def glob_columns(self) -> GlobColumns:
        return GlobColumns(self.prefix, union=self.union)

    def _folder(self) -> str:
        folder = display(glob_root(self.filename))
        return (
            os.path.join(folder, "")
            if isinstance(self.filename, Path)
            else f"{folder.rstrip('/')}/"
        )
