"""A table's name as a job file states it."""

import re

from donkey.core.errors import ConfigError

NAME_PART = r'"(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\]|[^."`\[][^.]*'


def split_name(stated: str, key: str) -> tuple[str | None, str]:
    """The schema, if one is given, and the table's own name."""
    found = re.fullmatch(rf"(?:({NAME_PART})\.)?({NAME_PART})", stated)
    if not found:
        raise ConfigError(f"{key} must be a name, or schema.name")
    return _unquoted(found[1]) if found[1] else None, _unquoted(found[2])


def _unquoted(part: str) -> str:
    if part[0] == '"':
        return part[1:-1].replace('""', '"')
    return part[1:-1] if part[0] in "`[" else part.strip()
