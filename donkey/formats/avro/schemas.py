"""Reading Avro schemas, and merging into one the nested schemas that it names."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from donkey.core.errors import ConfigError, did_you_mean, quote_value
from donkey.core.paths import display
from donkey.formats.avro.types import PRIMITIVES, AvroSchema, Field, Type
from donkey.types.json_values import MOST_DEPTH

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
NAMED = ("record", "error", "enum", "fixed")
NEEDS: dict[str, tuple[str, Any]] = {
    "record": ("fields", list),
    "enum": ("symbols", list),
    "fixed": ("size", int),
    "array": ("items", str | list | dict),
    "map": ("values", str | list | dict),
}
MOST_DECIMAL_DIGITS = 1000


class BadSchema(Exception):
    """What is wrong, and perhaps a hint."""


def load_schema(path: Path, nested: Sequence[Path], key: str, nested_key: str) -> AvroSchema:
    """The schema in a user's file. A file that is a list names its nested schemas first."""
    *others, base = _documents(path, key)
    others += [document for each in nested for document in _documents(each, nested_key)]
    try:
        schema = parse_schema(base, others, check_names=True)
    except BadSchema as error:
        hints = (hint.format(nested=nested_key) for hint in error.args[1:])
        raise ConfigError(f"{key}: {display(path)}: {error.args[0]}", *hints) from None
    if schema.type.kind != "record" or not schema.fields:
        raise ConfigError(f"{key}: {display(path)} is not the schema of a record with fields")
    return replace(schema, files=(path, *nested))


def parse_schema(
    document: Any, nested: Sequence[Any] = (), *, check_names: bool = False
) -> AvroSchema:
    type_, merged = _Parser(nested, check_names).parse(document, "", 0)
    return AvroSchema(merged, type_)


def _documents(path: Path, key: str) -> list[Any]:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{key}: {display(path)} can't be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{key}: {display(path)} is not JSON: {error}") from None
    return document if isinstance(document, list) and document else [document]


class _Parser:
    def __init__(self, nested: Sequence[Any], check_names: bool) -> None:
        self._check_names = check_names
        self._named: dict[str, Type] = {}
        self._open: list[Type] = []
        self._nested = [each for each in nested if isinstance(each, dict) and "name" in each]
        self._merged: dict[int, Type] = {}

    def parse(self, stated: Any, namespace: str, depth: int) -> tuple[Type, Any]:
        """The type, and its JSON with each nested schema put where it is first named."""
        if depth > MOST_DEPTH:
            raise BadSchema(f"it is nested more than {MOST_DEPTH} deep")
        if isinstance(stated, list):
            return self._union(stated, namespace, depth)
        if isinstance(stated, str):
            if stated in PRIMITIVES:
                return Type(stated), stated
            return self._reference(stated, namespace, depth)
        if not isinstance(stated, dict) or "type" not in stated:
            raise BadSchema(f"{quote_value(json.dumps(stated))} is not a type")
        kind = "record" if stated["type"] == "error" else stated["type"]
        if not isinstance(kind, str) or kind not in (*NEEDS, *PRIMITIVES):
            return self.parse(kind, namespace, depth + 1)
        if kind in NEEDS and not isinstance(stated.get(NEEDS[kind][0]), NEEDS[kind][1]):
            raise BadSchema(f'the {kind} {stated.get("name", "type")} needs "{NEEDS[kind][0]}"')
        type_ = Type(kind, stated)
        if type_.logical == "decimal":
            _check_decimal(type_)
        if kind in ("array", "map"):
            inner, document = self.parse(stated[NEEDS[kind][0]], namespace, depth + 1)
            type_.inner = [inner]
            return type_, {**stated, NEEDS[kind][0]: document}
        if kind in NAMED:
            self._define(type_, namespace)
        if kind == "enum":
            self._check(stated["symbols"], f"symbols of {type_.label}")
        return (type_, self._record(type_, depth)) if kind == "record" else (type_, stated)

    def _union(self, stated: list[Any], namespace: str, depth: int) -> tuple[Type, Any]:
        if any(isinstance(branch, list) for branch in stated):
            raise BadSchema("a union can't hold a union")
        pairs = [self.parse(branch, namespace, depth) for branch in stated]
        union = Type("union", inner=[branch for branch, _ in pairs])
        kinds = [(branch.name or branch.kind, branch.logical) for branch in union.inner]
        if not kinds or len(set(kinds)) < len(kinds) or ("union", "") in kinds:
            raise BadSchema(f"the union [{union.label}] is empty, holds a union or repeats a type")
        return union, [document for _, document in pairs]

    def _define(self, type_: Type, namespace: str) -> None:
        if not isinstance(type_.stated.get("name", None if self._check_names else ""), str):
            raise BadSchema(f'a {type_.kind} needs a "name"')
        type_.name = _full_name(type_.stated, namespace)
        if type_.name in self._named:
            raise BadSchema(f"{type_.name} is defined twice")
        for part in type_.name.split("."):
            self._check([part], "names")
        self._named[type_.name] = type_

    def _record(self, record: Type, depth: int) -> dict[str, Any]:
        fields = record.stated["fields"]
        if not all(isinstance(f, dict) and {"name", "type"} <= f.keys() for f in fields):
            raise BadSchema(f'each field of {record.label} needs a "name" and a "type"')
        self._check([stated["name"] for stated in fields], f"fields of {record.label}")
        self._open.append(record)
        documents = []
        for stated in fields:
            aliases = stated.get("aliases", [])
            if not isinstance(aliases, list) or not all(isinstance(a, str) for a in aliases):
                raise BadSchema(f"the aliases of {stated['name']} are not a list of names")
            type_, document = self.parse(stated["type"], record.name.rpartition(".")[0], depth + 1)
            record.fields.append(Field(stated["name"], type_, stated))
            documents.append({**stated, "type": document})
        self._open.pop()
        return {**record.stated, "fields": documents}

    def _reference(self, name: str, namespace: str, depth: int) -> tuple[Type, Any]:
        spellings = [_full_name({"name": name}, namespace), name]
        if known := next((self._named[s] for s in spellings if s in self._named), None):
            known.recursive |= known in self._open
            return known, name
        for at in self._candidates(name, spellings):
            if at in self._merged:
                self._merged[at].recursive |= self._merged[at] in self._open
                return self._merged[at], self._merged[at].name
            self._merged[at], document = self.parse(self._nested[at], namespace, depth)
            return self._merged[at], document
        names = [*PRIMITIVES, *self._named, *(str(each["name"]) for each in self._nested)]
        raise BadSchema(
            f"there is no type {name}",
            did_you_mean(name, names).replace("{", "").replace("}", ""),
            "If it is a nested schema, list its file in {nested}",
        )

    def _candidates(self, name: str, spellings: list[str]) -> Iterator[int]:
        """RecordMapper knows a nested schema by its bare name, whatever its namespace."""
        yield from (at for at, n in enumerate(self._nested) if _full_name(n, "") in spellings)
        yield from (at for at, n in enumerate(self._nested) if n["name"] == name)

    def _check(self, names: list[Any], what: str) -> None:
        for name in names:
            if not isinstance(name, str) or (self._check_names and not NAME.fullmatch(name)):
                raise BadSchema(
                    f"{quote_value(name)} is not an Avro name:"
                    " use letters, _ and digits (not first)",
                    "A field's aliases may name any column.",
                )
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise BadSchema(f"two {what} are named {twice[0]}")


def _full_name(stated: Any, namespace: str) -> str:
    name, namespace = str(stated.get("name", "")), stated.get("namespace", namespace)
    return name if "." in name or not namespace else f"{namespace}.{name}"


def _check_decimal(type_: Type) -> None:
    precision, scale = type_.digits
    whole = isinstance(precision, int) and isinstance(scale, int)
    if not (whole and 0 <= scale <= precision and 0 < precision <= MOST_DECIMAL_DIGITS):
        raise BadSchema(f"there is no decimal of precision {precision} and scale {scale}")
    if type_.kind == "fixed" and (10**precision).bit_length() >= 8 * type_.stated["size"]:
        raise BadSchema(f"{type_.stated['size']} bytes can't hold {precision} digits")
