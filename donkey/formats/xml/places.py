"""What the name of an element or an attribute means where it stands."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from donkey.formats.xml.prolog import Prolog, Rule
from donkey.formats.xml.tags import declares

DECLARATION = re.compile(r"""[ \t\n](xmlns[^ \t\n=]*)[ \t\n]*=[ \t\n]*("[^"]*"|'[^']*')""")
ESCAPED = re.compile(r"&[^;]+;|[\t\n]")
FIRST_SCOPE = {"xml": "http://www.w3.org/XML/1998/namespace"}


class Doubt(Exception):
    """The block is not well-formed. It is for expat to say where and why."""


class Name(NamedTuple):
    namespace: str = ""
    name: str = ""
    prefix: str = ""


@dataclass(eq=False, slots=True)
class Place:
    """An element or an attribute with all that stands around it. Many tags share one."""

    parent: "Place | None" = None
    written: str = ""
    name: Name = field(default_factory=Name)
    scope: Mapping[str, str] = field(default_factory=FIRST_SCOPE.copy)
    """The prefixes in force, with their namespaces."""
    depth: int = 0
    """1 for a record, 2 for its members and so on, and 0 outside records."""
    is_attribute: bool = False
    rule: Rule = field(default_factory=Rule)

    def element(self, written: str, declarations: str, prolog: Prolog) -> "Place":
        def unescaped(found: re.Match[str]) -> str:
            return prolog.meaning(found[0], in_attribute=True) if found[0][0] == "&" else " "

        stated = {key: rule.default for key, rule in prolog.rules.get(written, {}).items()}
        for key, quoted in DECLARATION.findall(declarations):
            stated[key] = ESCAPED.sub(unescaped, quoted[1:-1])
        own = {k.partition(":")[2]: v for k, v in stated.items() if v is not None and declares(k)}
        scope = {**self.scope, **own} if own else self.scope
        name = _name(written, scope, scope.get("", ""))
        return Place(self, written, name, scope, self.depth and self.depth + 1)

    def attribute(self, written: str, prolog: Prolog) -> "Place":
        name, depth = _name(written, self.scope, ""), self.depth and self.depth + 1
        rule = prolog.rules.get(self.written, {}).get(written, Rule())
        return Place(self, written, name, self.scope, depth, is_attribute=True, rule=rule)

    def ends_with(self, steps: Sequence[str]) -> bool:
        if not steps or not self.parent:
            return not steps
        fits = steps[-1].casefold() in (self.name.name.casefold(), self.written.casefold())
        return fits and self.parent.ends_with(steps[:-1])


def _name(written: str, scope: Mapping[str, str], default: str) -> Name:
    prefix, _, name = written.rpartition(":")
    if prefix and prefix not in scope:
        raise Doubt
    return Name(scope[prefix] if prefix else default, name, prefix)
