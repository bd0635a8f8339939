"""A table's header: where it is, whether it is one, what else belongs to it, and its names."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from donkey.core.batch import Fault
from donkey.core.errors import DataError
from donkey.core.schema import fold_name, number_names
from donkey.sniffing import cells
from donkey.sniffing.cells import PLACEHOLDER, UNIT, YEAR, Cells, extent, filled_cells, is_value
from donkey.sniffing.keys import RowKeys
from donkey.sniffing.repeats import Repeats, reordered_header_error
from donkey.sniffing.title import HeaderRow, find_header
from donkey.types.number_grammar import FIXED_POINT

MOST_COLUMNS = 20_000
ENOUGH_WORDS_OVER_VALUES = 15
"""Words times the rows of values under them: so many are no bad values by chance."""
TYPE = re.compile(
    r"str(ing)?|text|(var)?char|int(eger)?|long|float|double|decimal|num(ber|eric)|bool(ean)?"
    r"|date|(date)?time(stamp)?|[-/.:YMDH]{8,}|units?|[(\[][^,]+[)\]]",
    re.IGNORECASE,
)
RULE = re.compile(r"[-=]{3,}")
DASH = re.compile(r"[(\[]?[-–]+[)\]]?")
PLAIN_NUMBER = re.compile(f"({FIXED_POINT})%?")
DATE_OR_RANGE = re.compile(r"\d[-/:]\d|\d\.\d\d?\.\d")


class NoHeader(DataError):
    """The first row is like those below it, and no key says whether it is the header."""


@dataclass(frozen=True)
class Header:
    """What stands above a table's rows. The numbers are positions among the file's first rows."""

    cells: Cells
    """The header or, where there is none, the first row."""
    body: int
    """Where the rows start."""
    repeats: Repeats = field(default_factory=Repeats)
    units: tuple[int, Fault] | None = None
    """The first row, if it may as well belong to the header. It is a bad row."""


def locate_header(rows: Sequence[Cells], keys: RowKeys) -> HeaderRow:
    """Among the rows that follow `skip_lines`, of which the first is not empty."""
    if not keys.has_header or keys.skip_lines is not None:
        return HeaderRow(0)
    found = find_header(rows) or HeaderRow(0)
    at, under = found.at, rows[found.at + 1 :]
    if keys.subheader and found.rival == at + 1:
        return HeaderRow(at)
    # A lone name over the others passes for a title.
    if keys.subheader == "join" and at and filled_cells(rows[at - 1]) and not found.rival:
        is_upper = under and is_subheader(rows[at], under[0], under[1:])
        return found if is_upper else HeaderRow(at - 1)
    return found


def read_header(
    rows: Sequence[Cells],
    found: HeaderRow,
    keys: RowKeys,
    source: str,
    line_of: Callable[[int], int],
    *,
    is_sure: bool = False,
) -> Header:
    """What the keys make of the row that was `found`. One that is in doubt is an error."""
    at, top = found.at, rows[found.at]
    if found.rival:
        raise _rival_error(source, line_of(at), line_of(found.rival), keys.prefix)
    if not keys.has_header:
        return Header(top, at)
    used = [n for n in range(at + 1, len(rows)) if extent(rows[n])]
    matching = Repeats.of([top], any_case=True)
    similar = {n for n in used if rows[n] in matching}
    any_case = cells.stands_over_values(top, [rows[n] for n in used if n not in similar])
    matching = Repeats.of([top], any_case=any_case and keys.repeated_header == "skip")
    used = [n for n in used if n not in similar or rows[n] not in matching]
    below = [rows[place] for place in used]
    own = [*filter(filled_cells, rows[:at]), top] if _is_repeatable(top, below, keys) else []
    if below and keys.has_subheader:
        names = _join_names(top, below[0]) if keys.subheader == "join" else top
        own += [below[0]] if own and _is_repeatable(below[0], below[1:], keys) else []
        return Header(names, used[0] + 1, Repeats.of(own, any_case=any_case).with_names(top, below))
    if keys.header is None and not is_sure:
        _check_is_header(top, below, keys, f"{source}, line {line_of(at)}")
    repeats = Repeats.of(own, any_case=any_case).with_names(top, below)
    if below and repeats.is_reordered(below[0]):  # It would pass for units.
        raise reordered_header_error(f"{source}, line {line_of(used[0])}", keys.prefix)
    fits = bool(below) and extent(below[0]) <= len(top)
    if fits and not keys.subheader and is_subheader(top, below[0], below[1:]):
        return Header(top, at + 1, repeats, (used[0], _units_fault(line_of(used[0]), keys.prefix)))
    return Header(top, at + 1, repeats)


def is_subheader(header: Cells, row: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row under the header holds units or more names, where the others hold values.

    One word in place of a number is more often a bad value.

    >>> below = [["nut", "1"], ["rod", "2"]]
    >>> [is_subheader(["part", "n"], row, below) for row in (["", "g"], ["bolt", "many"])]
    [True, False]
    """
    texts = filled_cells(row)
    if not (texts and below) or cells.holds_data(row):
        return False
    if len(texts) > 1 and all(map(RULE.fullmatch, texts)):
        return True
    own = [(cell or "").strip() for cell in row]
    upper = [(name or "").strip() for name in header] + [""] * (len(row) - len(header))
    pairs = enumerate(cells.columns(row, below))
    numeric = [at for at, (_, under) in pairs if cells.are_values(under)]
    if not own[0] and all(map(DASH.fullmatch, texts)):
        return any(own[at] for at in numeric)
    words = {at: own[at] for at in numeric if not _is_blank(own[at])}
    labels = [text for at, text in enumerate(own) if at not in words and not _is_blank(text)]
    if not words:  # It may still name the columns of text that the header leaves unnamed.
        unnamed = any(text and not name for text, name in zip(own, upper, strict=False))
        are_names = len(texts) > 1 or cells.has_common_names(row, below)
        after = [*upper[1:], ""]  # A name that spans columns stands before a blank.
        spanned = all(not (upper[at] and after[at]) for at, text in enumerate(own) if text)
        return unnamed and are_names and spanned and not own[0]
    if any(map(is_value, words.values())):
        return False
    units = sum(bool(UNIT.fullmatch(word.strip("()[]"))) for word in words.values())
    if units > 1 or (units and all(map(TYPE.fullmatch, labels))):
        return len(row) > 1 or len(texts[0]) > 1  # A lone `L` may be a size.
    types = sum(bool(TYPE.fullmatch(text)) for text in {*words.values(), *labels})
    if len(texts) > 1 and max(types, cells.count_common_names(texts)) == len(texts):
        return not any(map(cells.count_common_names, below))
    # The same word twice may stand for no value, and `<5` or `3 kg` is a value badly spelt.
    names = {word for word in words.values() if word.strip("([")[:1].isalpha()}
    merged = any(not upper[at] or upper[at] == upper[at - 1] for at in words if at)
    if len(names) < 2:
        return bool(names) and merged and not own[0]
    unlabelled = not (labels or own[0])
    return merged or unlabelled or len(names) * len(below) >= ENOUGH_WORDS_OVER_VALUES


def name_columns(first_row: Cells, keys: RowKeys, source: str) -> list[str]:
    """The columns' names, given the header or, where there is none, the first row."""
    check_width(first_row, source)
    if not keys.columns:
        return unique_names(first_row if keys.has_header else [None] * len(first_row))
    if keys.has_header and len(keys.columns) != len(first_row):
        raise DataError(
            f"{source}: the header has {len(first_row)} columns,"
            f" but {keys.prefix}.columns names {len(keys.columns)}",
            "It names every column. To keep only some, use a columns step.",
        )
    return list(keys.columns)


def unique_names(header: Cells) -> list[str]:
    """A name of its own for each cell of a header.

    >>> unique_names(["a", " ", "a", "a_2"])
    ['a', 'column_2', 'a_3', 'a_2']
    """
    stated = [(cell or "").strip() for cell in header]
    taken, unused = set(stated), set(filter(None, stated))
    numbered: dict[str, Iterator[str]] = {}  # Kept, so that many equal names take linear time.
    names = []
    for place, name in enumerate(stated, 1):
        if name in unused:
            unused.remove(name)
        else:
            stem = name or f"column_{place}"
            name = next(n for n in numbered.setdefault(stem, number_names(stem)) if n not in taken)
            taken.add(name)
        names.append(name)
    return names


def check_width(row: Cells, source: str) -> None:
    if len(row) > MOST_COLUMNS:
        raise DataError(f"{source} has more columns than the limit of {MOST_COLUMNS:,}")


def title_note(source: str, lines: int) -> str:
    """The summary's note on the lines above a header that was found."""
    which = "line 1" if lines == 1 else f"lines 1 to {lines}"
    return f"{source}: skipped {which}, above the header"


def may_be_other_header(row: Cells, below: Sequence[Cells], names: Sequence[str]) -> bool:
    """Whether the first row of a file that need have no header holds other `names`, or units."""
    texts, own = filled_cells(row), set(map(fold_name, names))
    known = sum(fold_name(text) in own or cells.count_common_names([text]) for text in texts)
    is_named = len(texts) == len(row) <= known * 2 and cells.are_names(row)
    return (is_named and cells.stands_over_values(row, below)) or is_subheader(names, row, below)


def _reads_as_header(row: Cells, below: Sequence[Cells], names: Sequence[str]) -> bool:
    """It takes two signs, since `ID` may be a state and `absent` may stand for a number.

    >>> rows = (["Ada", "absent"], ["who", "score"], ["Name", "Score"])
    >>> [_reads_as_header(row, [["Bo", "1"]], ["a", "b"]) for row in rows]
    [False, True, True]
    """
    named, over_values, restyled = set(), set(), False
    has_values = any(map(is_value, filled_cells(row)))
    for (text, texts), name in zip(cells.columns(row, below), names, strict=False):
        is_common = text and not has_values and cells.has_common_names([text], [texts])
        if is_common or fold_name(text) == fold_name(name):
            named.add(text)
        if not cells.stands_over_values([text], [[under] for under in texts]):
            restyled |= bool(text) and cells.differs_in_style(text, texts)
        elif text in named or not has_values:
            over_values.add(text)
    signs = len(named) + len(over_values)
    return signs > 0 and signs + restyled >= min(2, len(filled_cells(row)))


def _check_is_header(top: Cells, below: Sequence[Cells], keys: RowKeys, place: str) -> None:
    hint = f"If the file has no header, set {keys.prefix}.header=false; if it has, true"
    is_renamed = bool(keys.columns)
    if is_renamed and _reads_as_header(top, below, keys.columns):
        return
    # Saying that no line stands above the header is saying that there is one.
    if (is_renamed or keys.skip_lines != 0) and _is_like_the_rows(top, below):
        raise NoHeader(f"{place}: it may be the header, but it looks like a row", hint)
    if is_renamed:
        raise DataError(
            f"{place}: {keys.prefix}.columns would replace it, but it may be a row", hint
        )


def _is_like_the_rows(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether it holds data as the rows below it do, and nothing shows it to be their header.

    >>> rows = (["b", "7"], ["b", "1/2/24"], ["id", "7"])
    >>> [_is_like_the_rows(row, [["a", "5"]]) for row in rows]
    [True, False, False]
    """
    years = (
        len(texts) > 1 and all(map(YEAR.fullmatch, [text, *texts]))
        for text, texts in cells.columns(row, below)
    )
    if not (cells.holds_data(row) or (any(map(YEAR.fullmatch, filled_cells(row))) and any(years))):
        return False
    if _has_numbers_as_names(row, below):
        return False
    matching = not below
    for text, texts in cells.named_columns(row, below):
        if _dates_or_numbers([text]) & _dates_or_numbers(texts):
            matching = True
        elif sum(map(is_value, texts)) * 2 > len(texts):
            return False
    return matching


def _has_numbers_as_names(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether it reads as `id,10`, as `Store,1,2,3`, or as pandas' `0,1,2` and `,0,1`."""
    texts = filled_cells(row)
    if len(row) > 2 and texts == list(map(str, range(len(texts)))):
        return True
    (corner, labels), *_ = pairs = list(cells.columns(row, below))
    if is_value(corner):
        return False
    if not corner and len(labels) == len(below) > 0 and len(texts) == len(row) - 1:
        return True
    if any(text and cells.has_common_names([text], [under]) for text, under in pairs):
        return True
    # Numbers that rise by even steps, or for longer than chance would have it.
    steps = _steps(row)
    if not (below and len(steps) > 1 and min(steps) > 0):
        return False
    if len(set(steps)) == 1:
        return steps not in map(_steps, below)
    return len(steps) > 4 and not any(min(_steps(other), default=0) > 0 for other in below)


def _steps(row: Cells) -> list[float]:
    numbers = [float(n[1]) for text in filled_cells(row) if (n := PLAIN_NUMBER.fullmatch(text))]
    return [round(later - number, 9) for number, later in pairwise(numbers)]


def _dates_or_numbers(texts: Sequence[str]) -> set[bool]:
    """True if dates are among them, and False if numbers are."""
    return {bool(DATE_OR_RANGE.search(text)) for text in texts if is_value(text)}


def _is_repeatable(row: Cells, below: Sequence[Cells], keys: RowKeys) -> bool:
    """A row may by chance equal a header of numbers, or of one word over other words."""
    if keys.repeated_header == "keep" or cells.are_values(filled_cells(row)):
        return False
    return len(filled_cells(row)) > 1 or cells.stands_over_values(row, below)


def _is_blank(text: str) -> bool:
    return not text or bool(PLACEHOLDER.fullmatch(text.strip("()[]")))


def _join_names(upper: Cells, lower: Cells) -> Cells:
    """Two rows of names as one. An upper name also covers the blanks after it, as if merged.

    >>> _join_names(["id", "Sales", None], [None, "Q1", "Q2"])
    ['id', 'Sales Q1', 'Sales Q2']
    """
    names, group = [], ""
    for over, under in zip_longest(upper, lower):
        group = "".join(filled_cells([over])) or group if filled_cells([under]) else ""
        names.append(" ".join(filled_cells([group or over, under])))
    return names


def _rival_error(source: str, line: int, rival: int, prefix: str) -> DataError:
    return DataError(
        f"{source}, line {rival}: it may be the header, under a title, or a row",
        f"If line {rival} is the header, set {prefix}.skip_lines={rival - 1}",
        f"If line {line} is, set {prefix}.skip_lines={line - 1}",
        f"If both are, set {prefix}.subheader=join" if rival == line + 1 else "",
    )


def _units_fault(line: int, prefix: str) -> Fault:
    return Fault(
        "the row looks like units, or like a part of the header",
        hint=f"To drop it, set {prefix}.subheader=skip; to add it to the names, join;"
        f" if it is a row, keep. If it is the header itself, set {prefix}.skip_lines={line - 1}",
    )
