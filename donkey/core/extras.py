"""Libraries that come with an extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from donkey.core.errors import ConfigError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around an import: a missing library gives the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"this job needs {error.name}, which comes with Donkey's {extra} extra",
            f"To add donkey-etl[{extra}], run this in Donkey's folder: pip install '.[{extra}]'",
        ) from error
