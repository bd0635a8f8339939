"""Java's properties format, less the mistakes that it would pass over in silence."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from donkey.core.errors import ConfigError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.secrets import SECRET_KEY, secrets_in

ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.|$)", re.DOTALL)
KEY = re.compile(r"\s*(?:\\.|[^\s=:\\])*+", re.DOTALL)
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


class Entry(NamedTuple):
    key: str
    value: str
    line: int
    source: str
    """The entry as it was typed."""

    @property
    def control_escape(self) -> str:
        return next((m[0] for m in ESCAPE.finditer(self.source) if m[1] in CONTROLS), "")

    @property
    def is_bare(self) -> bool:
        """Whether it lacks the = or the value, as a password on a line of its own would."""
        return not (self.value.strip("=") and re.match(KEY.pattern + r"\s*[=:]", self.source))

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
        if "\\" in self.source and (eaten := _find_lost_escapes(self.source)):
            where = "its value" if secrets_in(self.key, self.value) else eaten[0]
            return ConfigError(
                f"{self.key}: the backslash in {where} would be lost", BACKSLASH_HINT
            )
        if MISTYPED.fullmatch(f"{self.key}={self.value.rstrip()}"):
            return ConfigError(f"{self.key}: all of {self.value} would be the value", QUOTES_HINT)
        return None


def _find_lost_escapes(source: str) -> list[str]:
    unknown = [m[0] for m in ESCAPE.finditer(source) if m[1] not in MEANT and len(m[1]) == 1]
    return unknown or DRIVE.findall(source)


def refuse_other_syntax(text: str, path: Path) -> None:
    comments = COMMENTS.match(text)
    assert comments
    for syntax, start in OTHER_SYNTAXES.items():
        if start.match(text, comments.end()):
            raise ConfigError(
                f"{display(path)} looks like {syntax}, not like a job file",
                "A job file has one key=value on each line, such as input.filename=export.csv",
                "To generate one: donkey guess FILE --to TARGET > job.properties",
            )


def read_text(path: Path) -> str:
    try:
        is_stdin = path == STANDARD_STREAM
        with open(0 if is_stdin else path, encoding="utf-8-sig", closefd=not is_stdin) as file:
            return file.read()
    except OSError as error:
        raise ConfigError(f"{display(path)} can't be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{display(path)} is not UTF-8", "Save it as UTF-8.") from error


def entries(text: str) -> Iterator[Entry]:
    """Every entry with its line, also where a key is stated twice. Lines end in `\\n` alone."""
    import javaproperties  # It takes 25 ms, which a job with no such file is spared.

    # At a bad \u, as in C:\users, the parser would stop. `Entry.fault` reports it in its turn.
    parsable = ESCAPE.sub(lambda found: r"\U" if found[1] == "u" else found[0], text)
    line, start = 1, 0
    for element in javaproperties.parse(parsable):
        source = text[start : (start := start + len(element.source))]
        if isinstance(element, javaproperties.KeyValue):
            yield Entry(element.key, element.value, line, source)
        line += source.count("\n")
