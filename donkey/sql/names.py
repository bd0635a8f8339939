"""A table's name as a job file states it."""

import re

from donkey.core.errors import ConfigError

NAME_PART = r'"(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\]|[^."`\[][^.]*'


def split_name(stated: str, key: str) -> tuple[str | None, str]:
    """The schema, if one is given, and the table's own name."""
    found = re.fullmatch(rf"(?:({NAME_PART})\.)?({NAME_PART})", stated)
    if not found:
        raise ConfigError(f"{key} must be a name, or schema.name")
    return _unquote(found[1]) if found[1] else None, _unquote(found[2])


def _unquote(part: str) -> str:
    if part[0] == '"':
        return part[1:-1].replace('""', '"')
    return part[1:-1] if part[0] in "`[" else part.strip()


def join_name(schema: str | None, name: str) -> str:
    """What `split_name` takes apart.

    >>> join_name("shop", "v1.2")
    'shop."v1.2"'
    """
    parts = (part for part in (schema, name) if part is not None)
    return ".".join(
        part if re.fullmatch(r'[^."`\[\s]([^.]*[^.\s])?', part) else _quote(part) for part in parts
    )


def _quote(part: str) -> str:
    return '"' + part.replace('"', '""') + '"'
