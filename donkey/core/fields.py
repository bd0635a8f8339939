"""Types for the fields of a part, where plain `str` would not say how to read the key.

A part's fields are its keys. Besides these types, a field may be a `str`, `int`, `float`, `bool`,
`Decimal`, `Path`, `Literal`, `Callable` (`module:function`), `tuple[X, ...]` (a list),
`Mapping[str, X]` (`prefix.field.COLUMN`), a dataclass (`prefix.field.*`), a `Slurper` or a service.
A `Mapping[str, SomeDataclass]` takes `prefix.NAME.*`, and a `Mapping[str, Slurper]` takes
`prefix.field.NAME.*`. A trailing underscore is not part of the key.
"""

import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any

from donkey.core.paths import RemotePath


class Reading(Enum):
    TEMPLATE = auto()
    SEPARATOR = auto()
    SQL = auto()
    URL = auto()
    LOCATION = auto()
    PREFIX = auto()
    STATED_KEYS = auto()
    IMPORTER = auto()
    DRY_RUN = auto()


Template = Annotated[str, Reading.TEMPLATE]
"""Keeps its trailing spaces, its `\\n` and its `${…}`."""

Separator = Annotated[str, Reading.SEPARATOR]
"""Keeps its trailing spaces, and may be `\\t`."""

Sql = Annotated[str, Reading.SQL]
"""May hold `\\n` and `\\t`."""

Url = Annotated[str, Reading.URL]
"""A database URL. A relative SQLite path starts at the file that states it."""

Location = Annotated[Path | RemotePath, Reading.LOCATION]
"""A path, or the URL of a remote file."""

Prefix = Annotated[str, Reading.PREFIX]
"""Not a key: the prefix of the part's keys, for its messages."""

StatedKeys = Annotated[tuple[str, ...], Reading.STATED_KEYS]
"""Not a key: the part's keys without their prefix, in the order stated."""

DryRun = Annotated[bool, Reading.DRY_RUN]
"""Not a key: whether the launch is to change nothing."""

Importer = Annotated[Callable[[str], Any], Reading.IMPORTER]
"""Not a key: imports a `module:name` from the job's folder or the working directory."""


def may_call(function: str, expressions: Iterable[Sql | None]) -> bool:
    """Whether any of them names the function. A part must tell before they are parsed."""
    return any(re.search(rf"\b{function}\b", sql or "", re.IGNORECASE) for sql in expressions)
