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
            f"In Donkey's folder, run: pip install '.[{extra}]' (the package is donkey-etl[{extra}])",
        ) from error
