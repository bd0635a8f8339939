"""What is said of a record that is no row."""

from donkey.core.batch import Fault
from donkey.formats.csv.dialect import CsvKeys
from donkey.formats.header import MOST_COLUMNS
from donkey.formats.titles import MOST_TITLE_ROWS


def broken_quotes(text: str, keys: CsvKeys) -> Fault:
    hint = _escape_hint(text, keys)
    unclosed = not hint and text.count(keys.quote) % 2
    return Fault(
        "a quote is never closed" if unclosed else "a quoted cell goes on after its closing quote",
        hint=hint or f"If quotes are plain text in this file, set {keys.prefix}.quote=none",
    )


def wrong_width(
    text: str, line: int, found: int, wanted: int, keys: CsvKeys, delimiter: str
) -> Fault:
    hint = _escape_hint(text, keys)
    if not hint and found > wanted:
        hint = "A cell that holds the delimiter needs quotes."
        if wanted == 1:
            hint += f" {one_column_hint(delimiter, keys)}."
    elif not hint and found == 1:
        hint = f"If it is a footer, set {keys.prefix}.skip_footer; if a note, {keys.prefix}.comment"
    if line <= MOST_TITLE_ROWS and found > 1 and not _escape_hint(text, keys):
        hint = f"{hint} If a title stands above the table, set {keys.prefix}.skip_lines".lstrip()
    cells = "1 cell" if found == 1 else f"{found} cells"
    cells = "too many cells" if found > MOST_COLUMNS else cells
    return Fault(f"the row has {cells}, not {wanted}", hint=hint)


def one_column_hint(delimiter: str, keys: CsvKeys) -> str:
    """Any delimiter that the file lacks keeps its lines whole."""
    other = "pipe" if delimiter == "\t" else "tab"
    return f"If the file has one column, set {keys.prefix}.delimiter={other}"


def beyond_the_header(keys: CsvKeys) -> Fault:
    return Fault(
        "the row has a value after the last column",
        hint=f"If that is a column without a name, list all the names in {keys.prefix}.columns",
    )


def _escape_hint(text: str, keys: CsvKeys) -> str:
    if keys.escape or f"\\{keys.quote}" not in text:
        return ""
    return f"If \\{keys.quote} stands for a quote, set {keys.prefix}.escape=\\\\"
