"""A job file in the making.

>>> print(format_job([["Found in a=b.csv"], [Key("input.type.unit price", "long", offered=True)]]))
# Found in a=b.csv
<BLANKLINE>
#input.type.unit\\ price=long
<BLANKLINE>
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from donkey.config.keys import literal
from donkey.config.loading import CONTENTS, PROPERTIES
from donkey.core.errors import printable


@dataclass(frozen=True)
class Key:
    name: str
    value: str
    """As `--set` would take it: a `${NAME}` in it is expanded."""
    offered: bool = False
    """Commented out, for the user to choose."""

    def __str__(self) -> str:
        name = re.sub(r"[\\ =:#!]", r"\\\g<0>", self.name)
        value = re.sub(r"\\|^ ", r"\\\g<0>", self.value)
        return _escape_invisible(f"{'#' * self.offered}{name}={value}")


Line = Key | str
"""A key, or a comment."""


def column_name(name: str) -> str:
    """A value that names this column. A space before it is ignored, and keeps it from a file."""
    return " " * name.startswith((CONTENTS, PROPERTIES)) + literal(name)


def active_keys(lines: Iterable[Line]) -> dict[str, str]:
    return {line.name: line.value for line in lines if isinstance(line, Key) and not line.offered}


def format_job(paragraphs: Iterable[list[Line]]) -> str:
    return "\n".join("".join(map(_format_line, lines)) for lines in paragraphs if lines)


def _format_line(line: Line) -> str:
    return f"{line}\n" if isinstance(line, Key) else f"# {printable(line)}\n"


def _escape_invisible(text: str) -> str:
    """What can't be seen becomes `\\uXXXX`: a job file takes `\\t` for a mistyped path."""
    text = "".join(c if c.isprintable() else _escape_character(c) for c in text)
    return text.removesuffix("\\ ") + _escape_character(" ") if text.endswith("=\\ ") else text


def _escape_character(character: str) -> str:
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)
