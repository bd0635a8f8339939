"""The job in the making, and what is known of its columns at that point."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from donkey.config.keys import format_setting, literal
from donkey.config.loading import CONTENTS, PROPERTIES
from donkey.core.errors import ConfigError, quote_value
from donkey.embulk.options import VARIABLE, Options, spell_variables
from donkey.files.decoding import codec
from donkey.guessing.draft import Key, Line
from donkey.guessing.passwords import password_warning
from donkey.types.date_formats import EPOCHS, pattern_of
from donkey.types.zones import zone_of

TYPES = ("boolean", "long", "double", "string", "timestamp", "json")
READ_FORMAT = "%Y-%m-%d %H:%M:%S.%N %z"
WRITTEN_FORMAT = "%Y-%m-%d %H:%M:%S.%6N %z"
UTC = "UTC"
JAVA_CHARSETS = {"windows-31j": "cp932", "x-windows-949": "cp949", "windows-874": "cp874"}


class SqlKey(Key):
    """SQL may spell a line end as `\\n`, which reads better than the escape that all keys take."""

    def __str__(self) -> str:
        return re.sub(r"\\(\\|u000a)", lambda e: e[0] if e[1] == "\\" else "\\n", super().__str__())


@dataclass(frozen=True)
class Column:
    type: str | None = None
    """Embulk's, where the configuration states it."""
    format: str | None = None
    """A timestamp's own."""
    zone: str = UTC
    """Donkey reads the column in this zone, and would store it as that zone's clock time."""


@dataclass
class Draft:
    paragraphs: list[list[Line]] = field(default_factory=lambda: [[]])
    notes: list[str] = field(default_factory=list)
    """Where the job differs from what Embulk does."""
    steps: list[str] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)
    knows_all_columns: bool = True
    """Only a database could tell those of its rows."""
    zone: str = UTC
    """That of the columns that are not known."""

    def set(self, name: str, value: object, *, may_end_in_space: bool = False) -> None:
        text = format_setting(value)
        if (text != text.rstrip() and not may_end_in_space) or text.startswith(
            (CONTENTS, PROPERTIES)
        ):
            raise ConfigError(
                f"{quote_value(text)} can't be imported, since {name} would not keep it"
            )
        if VARIABLE.search(name):
            raise ConfigError(f"{spell_variables(name)}: a column's name can't be a variable")
        self.paragraphs[-1].append(Key(name, spell_variables(literal(text))))

    def set_sql(self, name: str, sql: str) -> None:
        self.paragraphs[-1].append(SqlKey(name, spell_variables(literal(sql.strip()))))

    def set_password(self, name: str, password: str, variable: str) -> None:
        """The configuration's own variable, if it is nothing more. Else a new one."""
        spelling = spell_variables(password)
        if not (VARIABLE.fullmatch(password) and ":-" not in spelling):
            spelling = f"${{{variable}}}"
            self.notes.append(password_warning(spelling))
        self.paragraphs[-1].append(Key(name, spelling))

    def note(self, text: str) -> None:
        self.notes.append(spell_variables(text))
        self.paragraphs[-1].append(self.notes[-1])

    def note_unused(self, options: Options, *names: str) -> None:
        if stated := options.skip(*names):
            self.note(f"Left out, as it changes no row: {', '.join(stated)}")

    def start_paragraph(self) -> None:
        self.paragraphs.append([])

    def add_step(self, name: str, keys: Mapping[str, object]) -> None:
        """A `columns` step, which can do the work of every filter."""
        taken = sum(bool(re.fullmatch(rf"{name}(_\d+)?", step)) for step in self.steps)
        self.steps.append(prefix := f"{name}_{taken + 1}" if taken else name)
        self.start_paragraph()
        if prefix != "columns":
            self.set(f"{prefix}.gargler", "columns")
        for key, value in keys.items():
            self.set(f"{prefix}.{key}", value)

    def column(self, name: str) -> Column:
        return self.columns.get(name, Column(zone=self.zone))


def read_zone(options: Options, name: str, default: str = UTC) -> str:
    zone = options.text(name, default)
    if VARIABLE.search(zone):
        return zone
    return UTC if zone_of(zone, options.key(name)).utcoffset(None) == timedelta() else zone


def read_format(options: Options, name: str, default: str) -> str:
    """Donkey knows Ruby's strftime, in which Embulk's formats are written."""
    format = options.text(name, default).removeprefix("ruby:")
    if format.startswith("java:"):
        raise options.error(name, "a java: format can't be imported", "Spell it as strftime does.")
    return format


def read_parsing_format(options: Options, name: str, default: str) -> str:
    format = read_format(options, name, default)
    if re.fullmatch(r"%s\.%\d?[NL]", format):
        return "%s"  # It takes a fraction unasked.
    if format in EPOCHS or VARIABLE.search(format):
        return format
    if not {"year", "short_year"} & pattern_of(format, options.key(name)).fields:
        raise options.error(name, f"{quote_value(format)} can't be imported, since it has no year")
    return format


def set_encoding(draft: Draft, options: Options, key: str) -> None:
    charset = options.text("charset", "UTF-8")
    charset = JAVA_CHARSETS.get(charset.lower(), charset)
    if VARIABLE.search(charset) or codec(charset, options.key("charset")) != "utf-8":
        draft.set(key, charset)


def set_delimiter(draft: Draft, options: Options, key: str) -> None:
    delimiter = options.text("delimiter", ",")
    draft.set(key, "tab" if delimiter == "\t" else delimiter, may_end_in_space=True)
