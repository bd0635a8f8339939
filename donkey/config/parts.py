"""What a part's constructor asks for: its fields, and for people, its keys."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin, get_type_hints

from donkey.config.keys import Keys, format_setting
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


@dataclass(frozen=True)
class Key:
    name: str
    default: str
    meaning: str
    owner: type
    """The class that declares it, which several parts may share."""


def summary_of(part: Callable[..., Any]) -> str:
    """The first paragraph of a part's docstring, on one line."""
    return " ".join((part.__doc__ or "").strip().split("\n\n")[0].split())


def keys_of(part: Any) -> Iterator[Key]:
    parameters = inspect.signature(part).parameters
    for field in fields_of(part):
        owner, meaning = _declaration(part, field.name)
        match field.shape:
            case Shape.VALUE:
                default = (
                    "required"
                    if field.required
                    else _format_default(parameters[field.name].default)
                )
                yield Key(
                    field.key, default, f"{meaning} {_choices(field, meaning)}".strip(), owner
                )
            case Shape.PER_NAME:
                yield Key(f"{field.key}.NAME", "", meaning, owner)
            case Shape.SLURPER:
                yield Key(f"{field.key}.*", "required" if field.required else "", meaning, owner)
            case Shape.SLURPERS:
                yield Key(f"{field.key}.NAME.*", "", meaning, owner)
            case Shape.GROUP | Shape.GROUPS:
                single = field.shape is Shape.GROUP
                for key in keys_of(field.hint if single else field.item_type):
                    name = f"{field.key if single else 'NAME'}.{key.name}"
                    yield Key(name, key.default, key.meaning, owner)


def _format_default(default: object) -> str:
    return "" if default is None else format_setting(default).encode("unicode_escape").decode()


def _choices(field: Field, meaning: str) -> str:
    choices = [f"`{choice}`" for choice in get_args(field.hint)]
    if get_origin(field.hint) is not Literal or all(choice in meaning for choice in choices):
        return ""
    return f"One of {', '.join(choices)}."


def _declaration(part: Any, name: str) -> tuple[type, str]:
    """The class that declares a field, and the string that follows the declaration."""
    owners = [cls for cls in getattr(part, "__mro__", ()) if name in inspect.get_annotations(cls)]
    for owner in owners:
        try:
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
        except OSError:
            continue
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(ast.Name(declared)), ast.Expr(ast.Constant(str(text))):
                    if declared == name:
                        return owners[0], " ".join(text.split())
    return (owners[0] if owners else part), ""
