"""Java's properties format, less the mistakes that it would pass over in silence.

The tests hold it to javaproperties, which takes longer to import than a small job takes to run.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from donkey.core.errors import ConfigError
from donkey.core.paths import display
from donkey.core.secrets import SECRET_KEY, secrets_in

BLANKS = " \t\f\n"
LOGICAL_LINE = re.compile(r"[ \t\f]*[#!].*\n?|(?:[^\\\n]+|\\(?s:.)?)++\n?|\n")
CONTINUATION = re.compile(r"(\\.)|\\(?:\n[ \t\f]*|\Z)")
PAIR = re.compile(r"[ \t\f]*(?P<key>(?:[^ \t\f\n=:\\]+|\\.)*+)[ \t\f]*[=:]?[ \t\f]*(?P<value>.*)")
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.|$)", re.DOTALL)
KEY = re.compile(r"\s*(?:\\.|[^\s=:\\])*", re.DOTALL)
# What follows the key in `input.type.unit price=long`.
REST_OF_A_KEY = re.compile(r"(?:[ \t]+[^\s=]+)+?(?=[ \t]*=)")
DRIVE = re.compile(r"\b[A-Z]:(\\[tnrf])\w")
# How a file starts that is something else.
OTHER_SYNTAXES = {
    "INI or TOML": re.compile(r"\[[\w. ]+\]\s*\n"),
    "JSON": re.compile(r"[{\[]"),
    "XML": re.compile("<"),
    "YAML": re.compile(r"---|\w+:[ \t]*\n\s*?[ \t]+[\w-]+[: ]"),
    "rows of data": re.compile(r"[^=:\n]*[,;|][^=:\n]*\n[^=\n]*[,;|]"),
}
COMMENTS = re.compile(r"(?:\s|[#!].*)*+")
# Keys in which quotes or a comment would pass for part of the value, and do harm.
MISTYPED = re.compile(
    r"""\w+\.delimiter=(["']).+\1|\w+\.table=(?:.*\s#\s.*|(["'])\w+\2)"""
    r"""|\w+\.template="(?i:insert into|update \S+ set|delete from|merge into) .*";?"""
)
QUOTES_HINT = "A job file takes no quotes, and a comment needs a line of its own."
CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
MEANT = {*"\\ =:#!\n", "", *CONTROLS}
BACKSLASH_HINT = r"Write \\ for a backslash, or / in a path."


@dataclass(frozen=True)
class Entry:
    key: str
    value: str
    line: int
    source: str
    """The entry as it was typed."""

    @property
    def control_escape(self) -> str:
        return next((m[0] for m in ESCAPE.finditer(self.source) if m[1] in CONTROLS), "")

    def fault(self) -> ConfigError | None:
        """What the format would get wrong about this entry, if anything."""
        typed = KEY.match(self.source)
        assert typed
        rest = self.source[typed.end() :]
        if not rest.lstrip().startswith(("=", ":")) and (more := REST_OF_A_KEY.match(rest)):
            if SECRET_KEY.search(typed[0]):
                return ConfigError(f"{self.key}: put = between the key and its value")
            key = typed[0].strip() + re.sub(r"[ \t]", r"\\ ", more[0])
            return ConfigError("a space ends a key", f"Put a backslash before it: {key}")
        eaten = [m[0] for m in ESCAPE.finditer(self.source) if m[1] not in MEANT and len(m[1]) == 1]
        if eaten := eaten or DRIVE.findall(self.source):
            where = "its value" if secrets_in(self.key, self.value) else eaten[0]
            return ConfigError(
                f"{self.key}: the backslash in {where} would be lost", BACKSLASH_HINT
            )
        if MISTYPED.fullmatch(f"{self.key}={self.value.rstrip()}"):
            return ConfigError(f"{self.key}: all of {self.value} would be the value", QUOTES_HINT)
        return None


def refuse_other_syntax(text: str, path: Path) -> None:
    comments = COMMENTS.match(text)
    assert comments
    for syntax, start in OTHER_SYNTAXES.items():
        if start.match(text, comments.end()):
            raise ConfigError(
                f"{display(path)} looks like {syntax}, not like a job file",
                "That has a whole key on each line, such as input.filename=export.csv",
                "To have one written: donkey guess FILE --to TARGET > job.properties",
            )


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{display(path)} can't be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{display(path)} is not UTF-8", "Save it as UTF-8.") from error


def entries(text: str) -> Iterator[Entry]:
    """Every entry with its line, also where a key is stated twice. Lines end in `\\n` alone."""
    line = 1
    for source in LOGICAL_LINE.findall(text):
        joined = CONTINUATION.sub(r"\1", source) if "\\" in source else source
        if joined.strip(BLANKS) and not source.lstrip(BLANKS).startswith(("#", "!")):
            pair = PAIR.match(joined)
            assert pair
            yield Entry(_unescaped(pair["key"]), _unescaped(pair["value"]), line, source)
        line += source.count("\n")


def _unescaped(text: str) -> str:
    """A backslash that means nothing is dropped, as in Java. `Entry.fault` reports it."""
    if "\\" not in text:
        return text
    units = ESCAPE.sub(
        lambda m: chr(int(m[1][1:], 16)) if len(m[1]) == 5 else CONTROLS.get(m[1], m[1]), text
    )
    # Java spells a character past U+FFFF as two.
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
