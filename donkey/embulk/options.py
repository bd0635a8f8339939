"""An Embulk configuration, read so that no option in it can be passed over."""

import re
from collections.abc import Collection, Hashable, Iterator
from pathlib import Path
from typing import Any

from donkey.config.properties import read_text
from donkey.config.values import BOOLEANS
from donkey.core.errors import ConfigError, did_you_mean, needing, printable, quote_value
from donkey.core.paths import display
from donkey.files.names import DATA_EXTENSIONS, extension
from donkey.types.number_grammar import FIXED_POINT

with needing("embulk"):
    import yaml

LIQUID_VARIABLE = re.compile(
    r"""\{\{-?\s*env(?:\.(?P<name>[A-Za-z_]\w*)|\[["'](?P<quoted>[A-Za-z_]\w*)["']\])\s*"""
    r"""(?:\|\s*default:\s*(?:["'](?P<text>[^"'{}\n]*)["']|"""
    rf"(?P<number>{FIXED_POINT}))\s*)?-?\}}\}}"
)
OTHER_LIQUID = re.compile(r"\{%-?\s*[a-z]+(?=[^\n]*%\})|\{\{-?\s*[A-Za-z_][\w.]*(?=[^\n]*\}\})")
# Until the job is printed, a variable is its `NAME:-default` in hexadecimal, between two characters
# of private use. That means nothing to YAML, and no escaping changes it.
MARKS = "\ue000\ue001"
VARIABLE = re.compile(f"{MARKS[0]}([0-9a-f]+){MARKS[1]}")
REQUIRED: Any = object()


class TextLoader(yaml.SafeLoader):
    """Every scalar but null stays as it is spelt: a default of `007`, a column named `no`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"{_name_of(key.value)} is stated twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp", "value"):
    TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def load_configuration(path: Path) -> "Options":
    if extension(path) in DATA_EXTENSIONS - {"json"}:
        raise ConfigError(
            f"{display(path)} is data, and import takes an Embulk configuration",
            "To load it: donkey copy SOURCE TARGET",
        )
    text = LIQUID_VARIABLE.sub(_mark_variable, read_text(path))
    if other := OTHER_LIQUID.search(text):
        line = text.count("\n", 0, other.start()) + 1
        raise ConfigError(
            f"{display(path)}, line {line}: Liquid's {other[0]} … can't be imported",
            "Only {{ env.NAME }} can, with a default or without. Write the rest out.",
        )
    try:
        return Options(yaml.load(text, TextLoader), "", [])
    # No cause is kept: it would quote the line, which may hold a password.
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = re.sub(r" '.{2,}'", "", error.problem or "")
        raise ConfigError(f"{display(path)}, line {line}: it is not YAML: {problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise ConfigError(f"{display(path)} is not YAML, or is nested too deep") from None


def _mark_variable(found: re.Match[str]) -> str:
    name, default = found["name"] or found["quoted"], found["text"] or found["number"]
    spelt = f"{name}:-{default or ''}" if "|" in found[0] else name
    return spelt.encode().hex().join(MARKS)


def spell_variables(text: str) -> str:
    """As a job file has them."""
    return VARIABLE.sub(lambda found: f"${{{bytes.fromhex(found[1]).decode()}}}", text)


def _name_of(option: str) -> str:
    """`{password:hunter2}` lacks a space, and so is all one name."""
    return printable(spell_variables(re.split("[:=]", option)[0]))


class Options:
    """One mapping in it. Reading an option marks it as imported."""

    def __init__(self, values: object, path: str, family: list["Options"]) -> None:
        if not isinstance(values, dict):
            raise ConfigError(f"{path or 'the configuration'} must be a mapping of options")
        self.path = path
        self._values: dict[str, object] = {str(name): value for name, value in values.items()}
        self._asked: set[str] = set()
        self._family = family
        family.append(self)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def key(self, name: str) -> str:
        return ".".join(filter(None, (self.path, _name_of(name))))

    def error(self, name: str, reason: str, hint: str = "") -> ConfigError:
        return ConfigError(f"{self.key(name)}: {spell_variables(reason)}", hint)

    def text(self, name: str, default: str = REQUIRED) -> str:
        value = self.optional(name)
        if value is None and default is REQUIRED:
            raise ConfigError(f"{self.key(name)} is missing")
        return default if value is None else value

    def optional(self, name: str) -> str | None:
        value = self._take(name)
        if value is None or isinstance(value, str):
            return value
        raise self.error(name, "only a plain value can be imported here")

    def choice(self, name: str, choices: Collection[str], default: str = REQUIRED) -> str:
        if (value := self.text(name, default)) not in choices:
            hint = did_you_mean(value, choices, 0.8) or f"Donkey imports {', '.join(choices)}."
            raise self.error(name, f"{quote_value(spell_variables(value))} can't be imported", hint)
        return value

    def flag(self, name: str, *, default: bool = False) -> bool:
        value = self.text(name, str(default)).lower()
        if value not in BOOLEANS:
            raise self.error(name, "it must be true or false")
        return BOOLEANS[value]

    def expect(self, name: str, default: str, hint: str = "") -> None:
        """An option that can be imported only at its default."""
        if (value := self.text(name, default)).lower() != default.lower():
            raise self.error(name, f"{quote_value(spell_variables(value))} can't be imported", hint)

    def texts(self, name: str) -> list[str]:
        values = self._list(name)
        texts = [value for value in values if isinstance(value, str)]
        if len(texts) < len(values):
            raise self.error(name, "it must be a list of names")
        return texts

    def section(self, name: str, *, required: bool = False) -> "Options":
        if (values := self._take(name)) is None and required:
            raise ConfigError(f"{self.key(name)} is missing")
        return Options({} if values is None else values, self.key(name), self._family)

    def sections(self, name: str) -> list["Options"]:
        return [
            Options(values, f"{self.key(name)}[{at}]", self._family)
            for at, values in enumerate(self._list(name))
        ]

    def skip(self, *names: str) -> list[str]:
        """Those of these options that are stated, which the caller must tell the user of."""
        return [self.key(name) for name in names if self._take(name) is not None]

    def refuse_the_rest(self) -> None:
        """In the whole configuration, name every option that has not been read."""
        left = [
            (each.key(name), did_you_mean(name, each._asked, 0.8))
            for each in self._family
            for name in each
            if name not in each._asked
        ]
        if left:
            raise ConfigError(
                f"{', '.join(key for key, _ in left)} can't be imported",
                *(hint for _, hint in left),
                "If the job can do without, remove it from the configuration.",
            )

    def _take(self, name: str) -> object:
        self._asked.add(name)
        return self._values.get(name)

    def _list(self, name: str) -> list[object]:
        values = self._take(name) or []
        if not isinstance(values, list):
            raise self.error(name, "it must be a list")
        return values
