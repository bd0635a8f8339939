"""Which escaping a template gets."""

import re
from typing import Literal

from donkey.sql.dialects import DialectName, dialect_named
from donkey.templates.csv import CsvEscape, delimiter_in
from donkey.templates.escaping import Escape
from donkey.templates.json import JsonEscape
from donkey.templates.markup import HtmlEscape, XmlEscape
from donkey.templates.shell import ShellEscape
from donkey.templates.sql import SqlEscape

EscapeName = Literal["sql", "html", "xml", "json", "csv", "shell", "none"]

EXTENSIONS: dict[EscapeName, tuple[str, ...]] = {
    "sql": ("sql", "ddl", "dml", "psql", "pgsql", "mysql"),
    "html": ("html", "htm"),
    "xml": ("xml", "xhtml", "svg", "rss", "atom", "kml", "gpx"),
    "json": ("json", "jsonl", "ndjson", "geojson"),
    "csv": ("csv", "tsv"),
    "shell": ("sh", "bash"),
}
PLAIN_ESCAPES = {"html": HtmlEscape, "xml": XmlEscape, "json": JsonEscape, "shell": ShellEscape}
JINJA_TAGS = re.compile(r"\{%.*?%\}|\{#.*?#\}|\{\{.*?\}\}", re.DOTALL)
# A verb alone would take "Update for @NAME@" or "With thanks" for a statement.
SQL_START = re.compile(
    r"""(?:\s|--[^\n]*\n|/\*.*?\*/)*+(?:
        (?:insert|replace|merge|upsert)\s+(?:\w+\s+){0,2}into\b
      | insert\s.*\b(?:values|select|set)\b
      | update\s.*\bset\b.*= | delete\s+(?:\S+\s+)?from\b | delete\s.*\bwhere\b | select\b
      | with\s.*\bas\s*\( | values\s*\( | call\s+[\w."`]+\s*\( | exec(?:ute)?\s | truncate\s
      | (?:create|alter|drop)\s+(?:\w+\s+){0,3}
        (?:table|view|index|user|role|schema|database|sequence|function|procedure|trigger)\b
      | (?:grant|revoke)\s.*\b(?:to|from)\b.*; | comment\s+on\s.*\bis\b | set\s+[\w@.]+\s*=
      | begin\s*(?:;|transaction\b) | start\s+transaction\b | do\s+\$
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def guess_escape(
    template: str, suffix: str, dialect: DialectName | None, header: str
) -> EscapeName:
    if dialect:
        return "sql"
    for name, suffixes in EXTENSIONS.items():
        if suffix in suffixes:
            return name
    text = JINJA_TAGS.sub(_stand_in, template)
    return "sql" if SQL_START.match(text) or SQL_START.match(header + text) else "none"


def build_escape(
    name: EscapeName,
    template: str,
    suffix: str,
    dialect: DialectName | None,
    key: str,
    header: str,
    spreadsheet: bool | None,
) -> Escape:
    if name == "sql":
        return SqlEscape(key=key, header=header, dialect=dialect_named(dialect))
    if name == "csv":
        usual = "\t" if suffix == "tsv" else ","
        delimiter = delimiter_in(JINJA_TAGS.sub("", template), header, usual)
        return CsvEscape(key=key, header=header, delimiter=delimiter, spreadsheet=spreadsheet)
    return PLAIN_ESCAPES.get(name, Escape)(key=key, header=header)


def _stand_in(tag: re.Match[str]) -> str:
    return "x" if tag[0].startswith("{{") else ""
