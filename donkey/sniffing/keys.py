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
    """How many lines stand above the header. Default: a title is found and skipped."""
    skip_footer: int | None = None
    """How many last lines to drop, not counting empty ones. Unset, totals and notes are refused."""
    header: bool | None = None
    """Whether the first row names the columns. Default: yes, but one like the others is refused."""
    subheader: Literal["skip", "join", "keep"] | None = None
    """Drop the row under the header, add it to the names, or read it. Unset, units are refused."""
    repeated_header: Literal["skip", "keep"] = "skip"
    """Whether a row that repeats the header is skipped and counted, or read."""
    columns: tuple[str, ...] = ()
    """Names for the columns, in place of the header's. With neither: `column_1`, `column_2`, …"""
    trim: bool = False
    """Drop the spaces around each value."""
    can_trim: ClassVar[bool] = True
    empty_rows: Literal["skip", "keep"] = "skip"
    """Whether a row with no value is skipped and counted, or kept as nulls."""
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
