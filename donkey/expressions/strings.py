"""Functions on text, and matching it with patterns. Positions count characters, from 1."""

import dataclasses
import re
from collections.abc import Callable

import polars as pl
from polars.exceptions import PolarsError

from donkey.core.errors import ConfigError, quote_value
from donkey.core.schema import Column
from donkey.expressions.casts import convert_term, text, whole
from donkey.expressions.terms import (
    BOOLEAN,
    LONG,
    Term,
    constant_text,
    literal,
    polars_term,
    refuse_where,
)

SPACE = literal(" ", pl.String())
FAR = 2**31 - 1
WIDEST_PAD = 10_000
LONGEST_REPEAT = 1_000_000

NO_FLAGS = literal("", pl.String())
WILDCARDS = {"%": ".*", "_": "."}


def _same_value(build: Callable[..., pl.Expr], term: Term, *others: Term) -> Term:
    """Text that still spells the same value, as a trimmed number does."""
    term = text(term)
    column = dataclasses.replace(term.column, json=False, numeric=False)
    return polars_term(column, build, term, *others)


def _new_text(build: Callable[..., pl.Expr], term: Term, *others: Term) -> Term:
    """New text, to which the column's format no longer applies."""
    term = text(term)
    untyped = any(part.column.untyped for part in (term, *others))
    spelling = dataclasses.replace(term.column.spelling, format=None, round=None)
    return polars_term(Column("", untyped=untyped, spelling=spelling), build, term, *others)


def upper(term: Term) -> Term:
    return _same_value(lambda s: s.str.to_uppercase(), term)


def lower(term: Term) -> Term:
    return _same_value(lambda s: s.str.to_lowercase(), term)


def initcap(term: Term) -> Term:
    return _same_value(lambda s: s.str.to_titlecase(), term)


def reverse(term: Term) -> Term:
    return _new_text(lambda s: s.str.reverse(), term)


def trim(strip: Callable[..., pl.Expr], term: Term, characters: Term = SPACE) -> Term:
    return _same_value(
        lambda s, chars: pl.when(chars.is_not_null()).then(strip(s, chars)),
        term,
        text(characters),
    )


def length(term: Term) -> Term:
    return polars_term(LONG, _length, text(term))


def join(first: Term, *others: Term) -> Term:
    """`||`, which returns null if any part is."""
    return _new_text(pl.concat_str, first, *map(text, others))


def concat(first: Term, *others: Term) -> Term:
    return _new_text(lambda *s: pl.concat_str(s, ignore_nulls=True), first, *map(text, others))


def concat_ws(separator: Term, first: Term, *others: Term) -> Term:
    between = constant_text(separator, "the separator of concat_ws")
    return _new_text(
        lambda *s: pl.concat_str(s, separator=between, ignore_nulls=True), first, *map(text, others)
    )


def substring(term: Term, start: Term, count: Term | None = None) -> Term:
    """A negative start counts from the end."""

    def build(s: pl.Expr, start: pl.Expr, count: pl.Expr) -> pl.Expr:
        start, count = _clip_count(start), _clip_count(count)
        at = pl.when(start < 0).then(_length(s) + start).otherwise(start - 1)
        return _slice(s, at.clip(0), count + at.clip(None, 0))

    count = whole(count or literal(FAR, LONG))
    count = refuse_where(
        count, polars_term(BOOLEAN, lambda n: n < 0, count), "a length is negative"
    )
    start = whole(start)
    if start.constant and (start.value or 0) > 0:
        return _new_text(
            lambda s, at, n: _slice(s, _clip_count(at) - 1, _clip_count(n)), term, start, count
        )
    return _new_text(build, term, start, count)


def left(term: Term, count: Term) -> Term:
    return _new_text(lambda s, n: s.str.head(_clip_count(n)), term, whole(count))


def right(term: Term, count: Term) -> Term:
    return _new_text(lambda s, n: s.str.tail(_clip_count(n)), term, whole(count))


def replace(term: Term, old: Term, new: Term) -> Term:
    def build(s: pl.Expr, old: pl.Expr, new: pl.Expr) -> pl.Expr:
        replaced = s.str.split(old).list.join(new)
        return pl.when((old == "") & new.is_not_null()).then(s).otherwise(replaced)

    old, new = text(old), text(new)
    if old.constant and new.constant and old.value and new.value is not None:
        return _new_text(lambda s: s.str.replace_many([old.value], [new.value]), term)
    return _new_text(build, term, old, new)


def pad(at_start: bool, term: Term, width: Term, fill: Term = SPACE) -> Term:
    """Text that is too wide already is a bad row, where SQL would cut it."""
    filling = constant_text(fill, "the filling")
    if not filling:
        raise ConfigError("the filling is empty")
    term, width = text(term), whole(width)
    too_far = polars_term(BOOLEAN, lambda n: n > WIDEST_PAD, width)
    width = refuse_where(width, too_far, f"a width to pad to is over {WIDEST_PAD}")

    def build(s: pl.Expr, width: pl.Expr) -> pl.Expr:
        padding = pl.lit(filling * WIDEST_PAD).str.head((width - _length(s)).clip(0))
        return padding + s if at_start else s + padding

    too_wide = polars_term(BOOLEAN, lambda s, n: _length(s) > n, term, width)
    reason = f"{term.column.name or 'the text'} is longer than the width to pad it to"
    return refuse_where(
        _new_text(build, term, width), too_wide, reason, "To cut it, use left(…, width)."
    )


def at_most(term: Term, width: int, lenient: bool) -> Term:
    """A cast to `varchar(width)`. Longer text is a bad row, where SQL would cut it."""
    term = convert_term(text(term), pl.String())
    if lenient:
        return _same_value(lambda s: pl.when(_length(s) <= width).then(s), term)
    too_long = polars_term(BOOLEAN, lambda s: _length(s) > width, term)
    reason = f"{term.column.name or 'the text'} is longer than {width} characters"
    return refuse_where(term, too_long, reason, "To cut it, use left(…, length).")


def split_part(term: Term, separator: Term, number: Term) -> Term:
    """A negative number counts from the end. Beyond the last part, the text is empty."""

    def build(s: pl.Expr, separator: pl.Expr, n: pl.Expr) -> pl.Expr:
        parts = pl.when(separator == "").then(pl.concat_list(s)).otherwise(s.str.split(separator))
        part = parts.list.get(_clip_count(n) - (n > 0).cast(LONG), null_on_oob=True).fill_null("")
        return pl.when(s.is_not_null() & separator.is_not_null() & n.is_not_null()).then(part)

    number = whole(number)
    number = refuse_where(
        number, polars_term(BOOLEAN, lambda n: n == 0, number), "parts count from 1"
    )
    return _new_text(build, term, text(separator), number)


def split(term: Term, separator: Term) -> Term:
    return polars_term(pl.List(pl.String), lambda s, x: s.str.split(x), text(term), text(separator))


def repeat(term: Term, count: Term) -> Term:
    def build(s: pl.Expr, n: pl.Expr) -> pl.Expr:
        return s.repeat_by(n.clip(0) * _length(s).sign()).list.join("")

    term, count = text(term), whole(count)
    too_long = polars_term(
        BOOLEAN, lambda s, n: _length(s) * _clip_count(n) > LONGEST_REPEAT, term, count
    )
    reason = f"repeat would give over {LONGEST_REPEAT:,} characters"
    return _new_text(build, refuse_where(term, too_long, reason), count)


def translate(term: Term, old: Term, new: Term) -> Term:
    """Each character of `old` becomes the one at its place in `new`, or goes if there is none."""
    olds, news = (constant_text(each, "what translate replaces") for each in (old, new))
    changes = {char: news[olds.index(char) :][:1] for char in olds}
    return _new_text(lambda s: s.str.replace_many(changes) if changes else s, term)


def position(term: Term, sought: Term) -> Term:
    def build(s: pl.Expr, sought: pl.Expr) -> pl.Expr:
        found = s.str.contains(sought, literal=True)
        before = _length(s.str.splitn(sought, 2).struct[0])
        return pl.when(~found).then(0).when(found & (sought == "")).then(1).otherwise(before + 1)

    return polars_term(LONG, build, text(term), text(sought))


def starts_with(term: Term, start: Term) -> Term:
    return polars_term(BOOLEAN, lambda s, x: s.str.starts_with(x), text(term), text(start))


def ends_with(term: Term, end: Term) -> Term:
    return polars_term(BOOLEAN, lambda s, x: s.str.ends_with(x), text(term), text(end))


def contains(term: Term, part: Term) -> Term:
    return polars_term(
        BOOLEAN, lambda s, x: s.str.contains(x, literal=True), text(term), text(part)
    )


def _length(s: pl.Expr) -> pl.Expr:
    return s.str.len_chars().cast(LONG)


def _clip_count(count: pl.Expr) -> pl.Expr:
    return count.clip(-FAR, FAR)


def _slice(s: pl.Expr, at: pl.Expr, count: pl.Expr) -> pl.Expr:
    return pl.when(count.is_not_null()).then(s.str.slice(at, count.clip(0)))


def like(any_case: bool, term: Term, pattern: Term, escape: Term | None = None) -> Term:
    marks = dict(WILDCARDS)
    if escape:
        if len(mark := constant_text(escape, "the escape")) != 1:
            raise ConfigError("the escape must be one character")
        # The longer come first, so that they win.
        marks = {mark + sign: sign for sign in "%_"} | {mark * 2: pl.escape_regex(mark)} | marks
    escaped = {pl.escape_regex(mark): meaning for mark, meaning in marks.items()}
    escaped[r"\\"] = escaped.get(r"\\", r"\\")
    start = "(?si)^" if any_case else "(?s)^"
    regex = polars_term(
        pl.String(),
        lambda p: start + p.str.escape_regex().str.replace_many(escaped, leftmost=True) + "$",
        text(pattern),
    )
    return polars_term(BOOLEAN, lambda s, r: s.str.contains(r), text(term), regex)


def regexp_like(term: Term, pattern: Term, flags: Term = NO_FLAGS) -> Term:
    regex = _regex(pattern, flags, "ims")
    return polars_term(BOOLEAN, lambda s: s.str.contains(regex), text(term))


def regexp_extract(term: Term, pattern: Term, group: Term | None = None) -> Term:
    regex = _regex(pattern, NO_FLAGS, "")
    number = _group(int(constant_text(whole(group), "the group")), regex) if group else 0
    return _new_text(lambda s: s.str.extract(regex, number), term)


def regexp_replace(term: Term, pattern: Term, replacement: Term, flags: Term = NO_FLAGS) -> Term:
    """Only the first match, unless the flags hold `g`. `\\1` stands for the first group."""
    regex = _regex(pattern, flags, "gims")
    new = re.sub(
        r"\\([0-9\\])",
        lambda found: "\\" if found[1] == "\\" else f"${{{_group(int(found[1]), regex)}}}",
        constant_text(replacement, "the replacement").replace("$", "$$"),
    )
    if "g" in flags.value:
        return _new_text(lambda s: s.str.replace_all(regex, new), term)
    return _new_text(lambda s: s.str.replace(regex, new), term)


def _regex(pattern: Term, flags: Term, allowed: str) -> str:
    letters, source = (
        set(constant_text(flags, "the flags")),
        constant_text(pattern, "a regular expression"),
    )
    if not letters <= set(allowed):
        raise ConfigError(f"the flags may be: {', '.join(allowed)}")
    try:
        pl.Series([""]).str.contains(source)
    except PolarsError as error:
        why = re.search(r"^error: (.*)", str(error), re.MULTILINE)
        raise ConfigError(
            f"{quote_value(source)} is not a regular expression", why[1] if why else ""
        ) from None
    # With no flag at all, Polars would take a plain pattern's replacement literally.
    return f"(?u{''.join(letters - {'g'})}){source}"


def _group(number: int, regex: str) -> int:
    groups = pl.Series([""]).str.extract_groups(f"(){regex}").struct.fields
    if not 0 <= number < len(groups):
        raise ConfigError(f"the regular expression has no group {number}")
    return number
