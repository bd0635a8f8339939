"""A part's keys, for people: each field's name, values, default and docstring."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

from donkey.config.keys import spelt
from donkey.config.parts import Field, Shape, fields_of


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
                default = "required" if field.required else _spelt(parameters[field.name].default)
                yield Key(
                    field.key, default, f"{meaning} {_choices(field, meaning)}".strip(), owner
                )
            case Shape.PER_NAME:
                yield Key(f"{field.key}.NAME", "", meaning, owner)
            case Shape.SLURPER:
                yield Key(f"{field.key}.*", "required" if field.required else "", meaning, owner)
            case Shape.GROUP | Shape.GROUPS:
                single = field.shape is Shape.GROUP
                for key in keys_of(field.hint if single else field.item_type):
                    name = f"{field.key if single else 'NAME'}.{key.name}"
                    yield Key(name, key.default, key.meaning, owner)


def _spelt(default: object) -> str:
    return "" if default is None else spelt(default).encode("unicode_escape").decode()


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
