"""Joining a strand: a part with a `delegate` field gets the next part as its delegate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from donkey.config.filling import Config
from donkey.config.parts import fields_of
from donkey.core.errors import ConfigError


@dataclass(frozen=True)
class Unjoined:
    """A link that waits for its delegate."""

    name: str
    around: Callable[[Any], Any]


def filled(config: Config, part: Callable[..., Any], prefix: str, /, **given: Any) -> Any:
    if "delegate" in given or all(field.name != "delegate" for field in fields_of(part)):
        return config.fill(part, prefix, **given)
    return Unjoined(part.__name__, lambda inner: config.fill(part, prefix, delegate=inner, **given))


def joined(strand: Any, config: Config) -> list[Any]:
    """The strand's parts, each link wrapped around the part that follows it."""
    parts: list[Any] = []
    for part in reversed(list(_flattened(strand))):
        if not isinstance(part, Unjoined):
            parts.insert(0, config.adopted(part))
        elif parts:
            # A faulty link is left out, so that the rest of the job can still be checked.
            parts[0] = part.around(parts[0]) or parts[0]
        else:
            raise ConfigError(f"{part.name} needs a delegate: put another part after it")
    return parts


def _flattened(strand: Any) -> Iterator[Any]:
    if type(strand) in (list, tuple):
        for item in strand:
            yield from _flattened(item)
    else:
        yield strand
