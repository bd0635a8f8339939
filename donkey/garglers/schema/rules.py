"""What a schema's fields ask for: `aliases`, `transform` and `nestedSchemaSelector`."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from donkey.core.errors import ConfigError, DonkeyError, describe, did_you_mean, quote_value
from donkey.formats.avro.types import Field, Type
from donkey.garglers.schema.builtins import BUILT_INS, BuiltIn

Key = tuple[str, ...]
SELECTOR = "nestedSchemaSelector"
CALL = re.compile(r"([\w.:]+)(?:\((.*)\))?", re.DOTALL)


class FieldData(NamedTuple):
    """A field as users' functions see it, in their `schema` argument."""

    types: list[Any]
    aliases: list[str]
    transforms: list[Any]
    selector: Callable[..., Any] | None


@dataclass(frozen=True, eq=False)
class Rule:
    key: Key
    field: Field
    transforms: list[BuiltIn | Callable[..., Any] | None]
    selector: Callable[..., Any] | None
    nested: dict[Type, list["Rule"]]
    """The records whose fields have rules of their own."""

    @property
    def name(self) -> str:
        return ".".join(self.key)

    @property
    def data(self) -> FieldData:
        stated = self.field.stated["type"]
        types = stated if isinstance(stated, list) else [stated]
        return FieldData(types, self.field.aliases, self.transforms, self.selector)

    def walk(self) -> Iterator["Rule"]:
        yield self
        for rules in self.nested.values():
            for rule in rules:
                yield from rule.walk()

    @property
    def sees_records(self) -> bool:
        functions = (t for t in self.transforms if t and not isinstance(t, BuiltIn))
        return bool(self.selector) or any(map(sees_record, functions))

    @property
    def calls_users(self) -> bool:
        return bool(self.selector) or any(t and not isinstance(t, BuiltIn) for t in self.transforms)


@dataclass(frozen=True)
class RuleReader:
    key: str
    """The key that names the schema, for messages."""
    importer: Callable[[str], Any]
    variables: Mapping[str, Any]

    def rules(self, record: Type, path: Key = (), around: tuple[Type, ...] = ()) -> list[Rule]:
        return [self._rule(each, (*path, each.name), (*around, record)) for each in record.fields]

    def _rule(self, field: Field, key: Key, around: tuple[Type, ...]) -> Rule:
        where = f"{self.key}: field {'.'.join(key)}"
        stated = field.stated.get("transform")
        calls = stated if isinstance(stated, list) else [stated] if stated is not None else []
        transforms = [None if call is None else self._transform(call, where) for call in calls]
        choices, selector = field.type.choices, None
        records = [t for t in choices if t.kind == "record" and t not in around]
        if field.stated.get(SELECTOR) is not None:
            if not records:
                raise ConfigError(f"{where} has a {SELECTOR}, but its type names no nested schema")
            selector = self._users(*_call(field.stated[SELECTOR], where), where, 3)
            transforms = []
        elif len(choices) > 1 or not _states(field.type, ("transform", SELECTOR, "aliases"), set()):
            records = []
        unreached = not records and _states(field.type, ("transform", SELECTOR), set(around))
        if unreached and len(choices) == 1:
            raise ConfigError(f"{where}: a transform can't run inside a {choices[0].kind}")
        if unreached:
            raise ConfigError(f"{where} needs a {SELECTOR}, to say whose transforms to run")
        nested = {record: self.rules(record, key, around) for record in records}
        return Rule(key, field, transforms, selector, nested)

    def _transform(self, call: Any, where: str) -> BuiltIn | Callable[..., Any]:
        name, arguments = _call(call, where)
        if name not in BUILT_INS:
            return self._users(name, arguments, where, 4)
        try:
            inspect.signature(BUILT_INS[name]).bind(*arguments)
        except TypeError:
            wanted = ",".join(inspect.signature(BUILT_INS[name]).parameters)
            raise ConfigError(f"{where}: {call} should be {name}({wanted})") from None
        if name == "get_from_custom_variable" and arguments[0] not in self.variables:
            prefix = self.key.rpartition(".")[0]
            raise ConfigError(f"{where}: {prefix}.variable.{arguments[0]} is missing")
        try:
            return BuiltIn(name, BUILT_INS[name](*arguments))
        except ConfigError as error:
            raise ConfigError(f"{where}: {error.args[0]}", *error.args[1:]) from None

    def _users(self, name: str, arguments: list[str], where: str, takes: int) -> Callable[..., Any]:
        if not {".", ":"} & set(name):
            raise ConfigError(
                f"{where}: there is no built-in {name}",
                did_you_mean(name, BUILT_INS) or "Name a function of your own as module.function.",
            )
        try:
            function: Callable[..., Any] = self.importer(name)(*arguments)
            inspect.signature(function).bind(*[None] * takes)
        except DonkeyError as error:
            raise ConfigError(f"{where}: {error.args[0]}", *error.args[1:]) from error
        except Exception as error:
            wanted = "key, record, variables" if takes == 3 else "value, record, schema, variables"
            raise ConfigError(
                f"{where}: {name}: {describe(error)}",
                f"It must take the call's arguments, and return a function of ({wanted}).",
            ) from error
        return function


def sees_record(transform: Callable[..., Any]) -> bool:
    """Whether a user's function may look at its second argument: unless it says `reads = []`."""
    return getattr(transform, "reads", None) not in ([], ())


def _call(text: Any, where: str) -> tuple[str, list[str]]:
    if not isinstance(text, str) or not (found := CALL.fullmatch(text.strip())):
        raise ConfigError(f"{where}: {quote_value(text)} is not like name or name(a,b)")
    return found[1], found[2].split(",") if found[2] else []


def _states(type_: Type, keys: tuple[str, ...], seen: set[Type]) -> bool:
    """Whether any field inside the type has one of these keys."""
    if type_ in seen:
        return False
    seen.add(type_)
    inner = [*type_.inner, *(each.type for each in type_.fields)]
    own = any(each.stated.get(key) for each in type_.fields for key in keys)
    return own or any(_states(each, keys, seen) for each in inner)
