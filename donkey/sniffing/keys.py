"""The keys of the formats that are rows of cells. Each settles what would else be detected."""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, Literal

from donkey.core.errors import ConfigError
from donkey.core.fields import Prefix


@dataclass(frozen=True, kw_only=True)
class RowKeys:
    """A Slurper that mixes them in calls `check_row_keys`."""

    skip_lines: int | None = None
    """The number of lines above the header. Default: a title is detected and skipped."""
    skip_footer: int | None = None
    """The number of non-empty lines to drop at the end. If unset, a total or footnote is an
    error."""
    header: bool | None = None
    """Whether the first row is a header. If unset it is, but one that looks like data is an
    error."""
    subheader: Literal["skip", "join", "keep"] | None = None
    """What to do with the row under the header: `skip` it, `join` it to the names, or `keep` it
    as data. If unset, a row of units is an error."""
    repeated_header: Literal["skip", "keep"] = "skip"
    """Whether to `skip` a row that repeats the header, or `keep` it as data."""
    columns: tuple[str, ...] = ()
    """Column names to use instead of the header's. With no header either: `column_1`, and so on."""
    trim: bool = False
    """Drop the spaces around each value."""
    can_trim: ClassVar[bool] = True
    empty_rows: Literal["skip", "keep"] = "skip"
    """Whether to `skip` an empty row, or `keep` it as a row of nulls."""
    prefix: Prefix = "input"

    @property
    def has_header(self) -> bool:
        return self.header is not False

    @property
    def has_subheader(self) -> bool:
        return self.subheader in ("skip", "join")

    def check_row_keys(self) -> None:
        for key, lines in (("skip_lines", self.skip_lines), ("skip_footer", self.skip_footer)):
            if (lines or 0) < 0:
                raise ConfigError(f"{self.prefix}.{key} can't be negative")
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            raise ConfigError(f"{self.prefix}.columns: {twice[0]} is listed twice")
        if self.has_subheader and not self.has_header:
            raise ConfigError(f"{self.prefix}.subheader={self.subheader} needs a header")
