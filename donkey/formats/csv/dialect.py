"""How a CSV file marks its cells, the keys that say so, and the faults that name those keys."""

from dataclasses import dataclass

from donkey.core.batch import Fault
from donkey.core.errors import ConfigError, quote_value
from donkey.core.fields import Separator
from donkey.core.paths import AnyPath
from donkey.files.decoding import codec
from donkey.files.names import extension
from donkey.sniffing.header import MOST_COLUMNS
from donkey.sniffing.keys import RowKeys
from donkey.sniffing.title import MOST_TITLE_ROWS

BYTE_ORDER_MARK = "\ufeff"
USUAL_DELIMITERS = ",;\t|"
SPELT_OUT = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class Dialect:
    """A mark that the file does not use is empty."""

    delimiter: str = ","
    quote: str = '"'
    escape: str = ""
    comment: str = ""
    spaced: bool = False
    """The spaces after a delimiter are not part of the cell."""
    escape_anywhere: bool = True

    @property
    def is_bytewise(self) -> bool:
        """Whether the delimiter is one byte, as the bit masks need."""
        return len(self.delimiter.encode()) == 1


@dataclass(frozen=True, kw_only=True)
class CsvKeys(RowKeys):
    delimiter: Separator | None = None
    """The separator between cells; `tab` for a tab. Default: detected among `,` `;` tab and `|`."""
    quote: str = '"'
    """The character around a cell that holds a delimiter or a line break, or `none`."""
    escape: str = ""
    """The character that makes the next quote or delimiter plain text, such as a backslash."""
    escape_anywhere: bool = True
    """If false, the escape counts only within quotes, and only before a quote or itself."""
    comment: str = ""
    """Lines that start with this are ignored."""
    encoding: str = "utf-8"
    """The file's encoding, such as `cp1252` or `utf-16`."""

    def check_csv_keys(self) -> None:
        self.check_row_keys()
        codec(self.encoding, f"{self.prefix}.encoding")
        dialect = self.dialect(delimiter_of(self.delimiter, self.prefix) or ",")
        for key, mark in (("quote", dialect.quote), ("escape", dialect.escape)):
            if len(mark.encode()) > 1 or mark.isspace() or mark.isalnum():
                raise ConfigError(
                    f"{self.prefix}.{key}: {quote_value(mark)} is not one ASCII punctuation mark",
                    f"To do without, set {self.prefix}.{key}=none",
                )
            if mark and mark in dialect.delimiter:
                raise ConfigError(f"{self.prefix}.{key} and the delimiter are both {mark}")

    def dialect(self, delimiter: str, *, spaced: bool = False) -> Dialect:
        quote, escape = ("" if m.lower() == "none" else m for m in (self.quote, self.escape))
        escape = "" if escape == quote else escape
        return Dialect(delimiter, quote, escape, self.comment, spaced, self.escape_anywhere)


def delimiter_of(stated: str | None, prefix: str) -> str | None:
    """The delimiter that a key's text stands for."""
    if stated is None:
        return None
    text = stated.strip(" ") or stated[:1]
    if not text or "\n" in text or "\r" in text:
        raise ConfigError(
            f"{prefix}.delimiter can't be empty or a line end",
            f"For a tab or a space, say so: {prefix}.delimiter=tab",
        )
    return "\t" if text == r"\t" else SPELT_OUT.get(text.lower(), text)


def spelt_delimiter(mark: str) -> str:
    """As a key states it."""
    return {"\t": "tab", " ": "space"}.get(mark, mark)


def usual_delimiter(path: AnyPath, decimal: str = ".") -> str:
    if extension(path) in ("tsv", "tab"):
        return "\t"
    return ";" if decimal == "," else ","


def quote_fault(text: str, keys: CsvKeys) -> Fault:
    hint = _escape_hint(text, keys)
    unclosed = not hint and text.count(keys.quote) % 2
    return Fault(
        "a quote is never closed"
        if unclosed
        else "a quoted cell has more text after its closing quote",
        hint=hint or f"If quotes are plain text in this file, set {keys.prefix}.quote=none",
    )


def width_fault(
    text: str, line: int, found: int, wanted: int, keys: CsvKeys, delimiter: str
) -> Fault:
    hint = _escape_hint(text, keys)
    if not hint and found > wanted:
        hint = "A cell that holds the delimiter needs quotes."
        if wanted == 1:
            hint += f" {one_column_hint(delimiter, keys)}."
    elif not hint and found == 1:
        hint = (
            f"If it is a footer, set {keys.prefix}.skip_footer;"
            f" if it is a comment, set {keys.prefix}.comment"
        )
    if line <= MOST_TITLE_ROWS and found > 1 and not _escape_hint(text, keys):
        hint = f"{hint} If there is a title above the table, set {keys.prefix}.skip_lines".lstrip()
    cells = "1 cell" if found == 1 else f"{found} cells"
    cells = "too many cells" if found > MOST_COLUMNS else cells
    return Fault(f"the row has {cells}, not {wanted}", hint=hint)


def one_column_hint(delimiter: str, keys: CsvKeys) -> str:
    """Any delimiter that the file lacks keeps its lines whole."""
    other = "pipe" if delimiter == "\t" else "tab"
    return f"If the file has one column, set {keys.prefix}.delimiter={other}"


def overflow_fault(keys: CsvKeys) -> Fault:
    return Fault(
        "the row has a value after the last column",
        hint=f"If that is a column without a name, list all the names in {keys.prefix}.columns",
    )


def _escape_hint(text: str, keys: CsvKeys) -> str:
    if keys.escape or f"\\{keys.quote}" not in text:
        return ""
    return f"If \\{keys.quote} stands for a quote, set {keys.prefix}.escape=\\\\"
