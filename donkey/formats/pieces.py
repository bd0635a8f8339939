"""Building a line for each row from fixed text and columns of text."""

from collections.abc import Iterable

import polars as pl

from donkey.core.batch import Fault, faults_where

Pieces = list[str | pl.Series]


class Refusals:
    """The rows of one batch that can't be written, by position, each with its first fault."""

    def __init__(self) -> None:
        self.faults: dict[int, Fault] = {}

    def add(self, bad: pl.Series, values: pl.Series, reason: str, hint: str = "") -> None:
        for at, fault in faults_where(bad, values, reason, hint).items():
            self.faults.setdefault(at, fault)


class Probe:
    """All of a column's text at once. Searching it costs far less than searching each cell."""

    def __init__(self, texts: pl.Series) -> None:
        self._bytes = join_utf8(texts)

    def holds(self, ascii_characters: str) -> bool:
        return any(byte in self._bytes for byte in ascii_characters.encode())

    def is_ascii(self) -> bool:
        return self._bytes.isascii()


def escape_characters(
    texts: pl.Series, escapes: dict[str, str], probe: Probe | None = None
) -> pl.Series:
    """Each character replaced by its escape."""
    probe = probe or Probe(texts)
    needed = {plain: escape for plain, escape in escapes.items() if probe.holds(plain)}
    if len(needed) == 1:
        return texts.str.replace_all(*needed.popitem(), literal=True)
    return texts.str.replace_many(needed) if needed else texts


def enclose(opening: str, texts: pl.Series, closing: str, null: str = "null") -> Pieces:
    """Each text between its quotes, and `null` without them."""
    if not texts.has_nulls():
        return [opening, texts, closing]
    cells = pl.DataFrame({"_": texts})
    return [cells.select_seq(_format([opening, None, closing], ["_"]).fill_null(null)).to_series()]


def join_pieces(pieces: Iterable[str | pl.Series], height: int) -> pl.Series:
    """One text for each row. It is null where any piece is."""
    pieces = list(pieces)
    columns = {str(at): p for at, p in enumerate(pieces) if isinstance(p, pl.Series)}
    layout = [piece if isinstance(piece, str) else None for piece in pieces]
    if not columns:
        return pl.repeat("".join(filter(None, layout)), height, eager=True)
    return pl.DataFrame(columns).select_seq(_format(layout, columns)).to_series()


def join_utf8(texts: pl.Series, between: str = "") -> bytes:
    """The cells that are not null, as one run of UTF-8."""
    utf8: bytes = texts.alias("").str.join(between).cast(pl.Binary).item()
    return utf8


def concatenate_cells(cells: pl.Series) -> memoryview:
    """The bytes of the cells that are not null, with nothing between them."""
    # Lists of bytes lie end to end, so this copies the text once where a join does twice.
    lists = cells.alias("").rechunk().cast(pl.Binary).cast(pl.List(pl.UInt8))
    return lists.explode(empty_as_null=False, keep_nulls=False).to_numpy().data


def _format(layout: list[str | None], columns: Iterable[str]) -> pl.Expr:
    """`pl.format` takes half the time of `concat_str`."""
    texts = ("{}" if t is None else t.replace("{", "{{").replace("}", "}}") for t in layout)
    return pl.format("".join(texts), *columns)
