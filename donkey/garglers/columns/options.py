"""What the `columns` step's keys say about one column: its source, type, spelling and default."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import ColumnError, ConfigError, did_you_mean, shown
from donkey.core.schema import Column, Spelling, folded
from donkey.garglers.columns.json_paths import is_path, path_of
from donkey.types import convert
from donkey.types.names import type_name, typed


@dataclass(frozen=True)
class Entry:
    """The options of one column or path."""

    name: str
    prefix: str
    stated: Mapping[str, str]
    timestamp_format: str | None
    timezone: str | None

    def key(self, option: str) -> str:
        return f"{self.prefix}.{option}.{self.name}"

    def typed(self, source: Column) -> Column:
        """The column that comes out, spelt as these options say."""
        column = source
        if "type" in self.stated:
            column = typed(source, self.stated["type"], self.key("type"))
        return replace(column, spelling=self._spelling(column.spelling, column))

    def with_own_keys(self, fault: Fault, source: Column) -> Fault:
        """A hint names this step's keys, since the input may not have the column at all."""
        hint = fault.hint
        for option in ("type", "format", "round"):
            hint = hint.replace(
                f"{source.spelling.prefix}.{option}.{source.name}", self.key(option)
            )
        return replace(fault, hint=hint)

    def default(self, column: Column) -> pl.Series | None:
        """The default as one value of the column's type, if there is a default."""
        if (text := self.stated.get("default")) is None:
            return None
        plain = Spelling(timezone=column.spelling.timezone, prefix=self.prefix)
        own = replace(column.spelling, prefix=self.prefix)
        refusals = []
        # The job file is not the input: a default may be spelt as the cells are, or plainly.
        for spelling in (self._spelling(plain, column), own):
            source = Column(self.name, untyped=True, spelling=spelling)
            value, faults = convert(pl.Series([text]), source, column)
            if not faults:
                return value
            refusals.append(faults[0])
        reason, hint = refusals[0].reason, refusals[0].hint
        raise ConfigError(
            f"{self.key('default')}: {reason}",
            hint if self.key("format") in hint else f"{shown(self.name)} is a {type_name(column)}.",
        )

    def _spelling(self, given: Spelling, column: Column) -> Spelling:
        usual = self.timestamp_format if column.dtype == pl.Datetime else None
        return replace(
            given,
            format=self.stated.get("format") or given.format or usual,
            round=self.stated.get("round") or given.round,
            timezone=self.stated.get("timezone") or self.timezone or given.timezone,
        )


@dataclass(frozen=True)
class Options:
    prefix: str
    stated: Mapping[str, Mapping[str, str]]
    """By option, and then by column."""
    timestamp_format: str | None
    timezone: str | None

    def of(self, name: str, beside: Iterable[str] = ()) -> Entry:
        """A key belongs to `name` in any letter case, unless it is exactly one `beside` it."""
        found = {
            option: value
            for option, values in self.stated.items()
            for stated, value in values.items()
            if stated == name or (self._same(stated, name) and stated not in beside)
        }
        return Entry(name, self.prefix, found, self.timestamp_format, self.timezone)

    def refuse_unused(self, names: list[str]) -> None:
        for option, values in self.stated.items():
            for stated in values:
                if not any(self._same(stated, name) for name in names):
                    raise ColumnError(
                        f"{self.prefix}.{option}.{stated}: the step gives no column {stated}",
                        did_you_mean(stated, names) or f"List it in {self.prefix}.keep or add.",
                    )

    def _same(self, one: str, other: str) -> bool:
        if is_path(one) and is_path(other):
            return path_of(one, self.prefix) == path_of(other, self.prefix)
        return folded(one) == folded(other)
