"""The widths of a fixed-width file's columns."""

from collections.abc import Mapping

from donkey.core.errors import ConfigError

MOST_WIDTH = 1_000_000


def check_widths(widths: Mapping[str, int], prefix: str) -> None:
    if not widths:
        raise ConfigError(
            f"{prefix}.width.COLUMN is missing", "State each column's width, from left to right."
        )
    for name, width in widths.items():
        if width < 1:
            raise ConfigError(f"{prefix}.width.{name} must be 1 or more")
    if sum(widths.values()) > MOST_WIDTH:
        raise ConfigError(f"{prefix}.width: the limit for a line is {MOST_WIDTH:,} characters")
