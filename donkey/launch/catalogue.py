"""Each part and its keys, described for `donkey parts` and the reference."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin

from donkey.config.keys import format_setting
from donkey.config.parts import Field, Shape, fields_of
from donkey.core.errors import ConfigError
from donkey.launch.registry import BUILT_IN, LINKS, installed_parts

PREFIXES = {"slurper": "input", "spitter": "output"}
SETTINGS = {
    "rejects": "donkey.rejects:Rejects",
    "cluster": "donkey.jobs.cluster.connection:Cluster",
}


@dataclass(frozen=True)
class Key:
    name: str
    default: str
    meaning: str
    owner: type
    """The class that declares it, which several parts may share."""


@dataclass(frozen=True)
class Entry:
    role: str
    name: str
    prefix: str
    path: str

    def summary(self) -> str:
        """The first paragraph of the part's docstring, on one line."""
        try:
            docstring = resolve_name(self.path).__doc__ or ""
        except ConfigError as missing_extra:
            return f"Not installed. {missing_extra.args[-1]}"
        return " ".join(docstring.strip().split("\n\n")[0].split())

    def keys_taken(self) -> list[Key]:
        return list(list_keys(resolve_name(self.path)))


def catalogue() -> list[Entry]:
    """Every installed part and link."""
    entries = [
        Entry(role, name, PREFIXES.get(role, name), path)
        for role in BUILT_IN
        for name, path in installed_parts(role).items()
    ]
    entries += [
        Entry("link", path.split(":")[1].lower(), prefix, path) for prefix, path, _ in LINKS
    ]
    return entries + [Entry("setting", name, name, path) for name, path in SETTINGS.items()]


def list_keys(part: Any) -> Iterator[Key]:
    parameters = inspect.signature(part).parameters
    for field in fields_of(part):
        owner, meaning = _find_declaration(part, field.name)
        match field.shape:
            case Shape.VALUE:
                default = _format_default(parameters[field.name].default)
                meaning = f"{meaning} {_list_choices(field, meaning)}".strip()
                yield Key(field.key, "required" if field.required else default, meaning, owner)
            case Shape.PER_NAME:
                yield Key(f"{field.key}.NAME", "", meaning, owner)
            case Shape.SLURPER:
                yield Key(f"{field.key}.*", "required" if field.required else "", meaning, owner)
            case Shape.SLURPERS:
                yield Key(f"{field.key}.NAME.*", "", meaning, owner)
            case Shape.GROUP | Shape.GROUPS:
                single = field.shape is Shape.GROUP
                for key in list_keys(field.hint if single else field.item_type):
                    name = f"{field.key if single else 'NAME'}.{key.name}"
                    yield Key(name, key.default, key.meaning, owner)


def _format_default(default: object) -> str:
    return "" if default is None else format_setting(default).encode("unicode_escape").decode()


def _list_choices(field: Field, meaning: str) -> str:
    choices = [f"`{choice}`" for choice in get_args(field.hint)]
    if get_origin(field.hint) is not Literal or all(choice in meaning for choice in choices):
        return ""
    return f"One of {', '.join(choices)}."


def _find_declaration(part: Any, name: str) -> tuple[type, str]:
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
