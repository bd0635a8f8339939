"""What a part's constructor asks for: its fields, and which keys fill each."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Any, get_args, get_origin, get_type_hints

from donkey.config.keys import Keys
from donkey.config.values import reading_of, required_type
from donkey.core.commit import Claim
from donkey.core.fields import Reading
from donkey.core.roles import Slurper
from donkey.core.services import Service


class Shape(Enum):
    """Which keys fill a field."""

    VALUE = auto()  # prefix.field
    PER_NAME = auto()  # prefix.field.COLUMN
    GROUP = auto()  # prefix.field.*
    GROUPS = auto()  # prefix.NAME.*
    SLURPER = auto()  # prefix.field.*, for whichever Slurper those keys pick
    SLURPERS = auto()  # prefix.field.NAME.*, likewise
    SERVICE = auto()  # none: the Wirer provides it
    SUPPLIED = auto()  # none


@dataclass(frozen=True)
class Field:
    name: str
    hint: Any
    required: bool

    @property
    def key(self) -> str:
        return self.name.removesuffix("_")

    @property
    def item_type(self) -> Any:
        """The type of a mapping's values."""
        return (get_args(self.hint) or (str, str))[1]

    @property
    def is_key(self) -> bool:
        return self.shape not in (Shape.SERVICE, Shape.SUPPLIED)

    @cached_property
    def shape(self) -> Shape:
        supplied = (Reading.PREFIX, Reading.STATED_KEYS, Reading.IMPORTER, Reading.DRY_RUN)
        if isinstance(self.hint, type) and issubclass(self.hint, Service):
            return Shape.SERVICE
        if (
            self.hint in (Keys, Claim)
            or self.name == "delegate"
            or reading_of(self.hint) in supplied
        ):
            return Shape.SUPPLIED
        if self.hint is Slurper:
            return Shape.SLURPER
        if (get_origin(self.hint) or self.hint) in (Mapping, dict):
            if self.item_type is Slurper:
                return Shape.SLURPERS
            return Shape.GROUPS if is_dataclass(self.item_type) else Shape.PER_NAME
        return Shape.GROUP if is_dataclass(self.hint) else Shape.VALUE


@lru_cache(maxsize=256)
def fields_of(part: Callable[..., Any]) -> tuple[Field, ...]:
    """The fields of a dataclass, or the parameters of any other class or function."""
    plain_class = inspect.isclass(part) and not is_dataclass(part)
    hints = get_type_hints(part.__init__ if plain_class else part, include_extras=True)
    return tuple(
        Field(name, required_type(hints.get(name, str)), parameter.default is parameter.empty)
        for name, parameter in inspect.signature(part).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    )
