"""Keeps, adds and drops columns, and members inside JSON columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from donkey.core.errors import ConfigError
from donkey.core.fields import Prefix
from donkey.core.roles import Gargler, Step
from donkey.core.schema import Schema, Spelling
from donkey.garglers.columns.layout import Layout, Options
from donkey.types.date_formats import EPOCHS, pattern_of
from donkey.types.rounding import rounding_of
from donkey.types.zones import zone_of


@dataclass(frozen=True, kw_only=True)
class ColumnsGargler(Gargler):
    """Keeps, adds, drops and renames columns. A name such as `$.payload.key` reaches into JSON."""

    keep: tuple[str, ...] = ()
    """Only these columns, in this order. A new one needs a `src`, or a `default` and a `type`."""
    add: tuple[str, ...] = ()
    """New columns, at the end. Each needs a `src` or a `default`."""
    drop: tuple[str, ...] = ()
    """The columns to leave out."""
    rename: Mapping[str, str] = field(default_factory=dict)
    """The column's new name. The step's other keys use the old one."""
    src: Mapping[str, str] = field(default_factory=dict)
    """The column or JSON path to copy this column from."""
    default: Mapping[str, str] = field(default_factory=dict)
    """The value that takes the place of null."""
    type: Mapping[str, str] = field(default_factory=dict)
    """The type of the column and of its default."""
    format: Mapping[str, str] = field(default_factory=dict)
    """The format of the default, and of text that `type` converts, such as `%Y-%m-%d`."""
    timezone: Mapping[str, str] = field(default_factory=dict)
    """The time zone of the column's timestamps that have no offset."""
    round: Mapping[str, str] = field(default_factory=dict)
    """How to round the values that `type` can't hold."""
    default_timestamp_format: str | None = None
    """The format of timestamps that have no `format`. Default: any unambiguous one."""
    default_timezone: str | None = None
    """The time zone of columns that have no `timezone`. Default: `input.timezone`."""
    prefix: Prefix = "columns"

    def __post_init__(self) -> None:
        prefix = self.prefix
        if self.keep and self.drop:
            raise ConfigError(f"{prefix}.keep and {prefix}.drop exclude each other", "State one.")
        if not (self.keep or self.add or self.drop or self.rename or self.default or self.type):
            raise ConfigError(f"{prefix} has nothing to do", f"Set {prefix}.keep, add or drop.")
        for name, rounding in self.round.items():
            rounding_of(Spelling(round=rounding), f"{prefix}.round.{name}")
        for name, zone in self.timezone.items():
            zone_of(zone, f"{prefix}.timezone.{name}")
        zone_of(self.default_timezone or "UTC", f"{prefix}.default_timezone")
        if self.default_timestamp_format and self.default_timestamp_format not in EPOCHS:
            pattern_of(self.default_timestamp_format, f"{prefix}.default_timestamp_format")

    def bind(self, schema: Schema) -> Step:
        stated = {
            "src": self.src,
            "default": self.default,
            "type": self.type,
            "format": self.format,
            "timezone": self.timezone,
            "round": self.round,
        }
        options = Options(self.prefix, stated, self.default_timestamp_format, self.default_timezone)
        layout = Layout(schema, options)
        if self.keep:
            layout.keep(self.keep)
        else:
            layout.drop(self.drop)
        layout.add(self.add)
        return layout.build_step(self.rename)
