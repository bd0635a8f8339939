"""`like` and regular expressions, which Polars matches in linear time."""

import re

import polars as pl
from polars.exceptions import PolarsError

from donkey.core.errors import ConfigError, shown
from donkey.expressions.reading import text, whole
from donkey.expressions.strings import new_text
from donkey.expressions.terms import BOOLEAN, Term, computed, literal, stated

NO_FLAGS = literal("", pl.String())
WILDCARDS = {"%": ".*", "_": "."}


def like(any_case: bool, term: Term, pattern: Term, escape: Term | None = None) -> Term:
    marks = dict(WILDCARDS)
    if escape:
        if len(mark := stated(escape, "the escape")) != 1:
            raise ConfigError("the escape must be one character")
        # The longer come first, so that they win.
        marks = {mark + sign: sign for sign in "%_"} | {mark * 2: pl.escape_regex(mark)} | marks
    escaped = {pl.escape_regex(mark): meaning for mark, meaning in marks.items()}
    escaped[r"\\"] = escaped.get(r"\\", r"\\")
    start = "(?si)^" if any_case else "(?s)^"
    regex = computed(
        pl.String(),
        lambda p: start + p.str.escape_regex().str.replace_many(escaped, leftmost=True) + "$",
        text(pattern),
    )
    return computed(BOOLEAN, lambda s, r: s.str.contains(r), text(term), regex)


def regexp_like(term: Term, pattern: Term, flags: Term = NO_FLAGS) -> Term:
    regex = _regex(pattern, flags, "ims")
    return computed(BOOLEAN, lambda s: s.str.contains(regex), text(term))


def regexp_extract(term: Term, pattern: Term, group: Term | None = None) -> Term:
    regex = _regex(pattern, NO_FLAGS, "")
    number = _group(int(stated(whole(group), "the group")), regex) if group else 0
    return new_text(lambda s: s.str.extract(regex, number), term)


def regexp_replace(term: Term, pattern: Term, replacement: Term, flags: Term = NO_FLAGS) -> Term:
    """Only the first match, unless the flags hold `g`. `\\1` stands for the first group."""
    regex = _regex(pattern, flags, "gims")
    new = re.sub(
        r"\\([0-9\\])",
        lambda found: "\\" if found[1] == "\\" else f"${{{_group(int(found[1]), regex)}}}",
        stated(replacement, "the replacement").replace("$", "$$"),
    )
    if "g" in flags.value:
        return new_text(lambda s: s.str.replace_all(regex, new), term)
    return new_text(lambda s: s.str.replace(regex, new), term)


def _regex(pattern: Term, flags: Term, allowed: str) -> str:
    letters, source = set(stated(flags, "the flags")), stated(pattern, "a regular expression")
    if not letters <= set(allowed):
        raise ConfigError(f"the flags may be: {', '.join(allowed)}")
    try:
        pl.Series([""]).str.contains(source)
    except PolarsError as error:
        why = re.search(r"^error: (.*)", str(error), re.MULTILINE)
        raise ConfigError(
            f"{shown(source)} is not a regular expression", why[1] if why else ""
        ) from None
    # With no flag at all, Polars would take a plain pattern's replacement literally.
    return f"(?u{''.join(letters - {'g'})}){source}"


def _group(number: int, regex: str) -> int:
    groups = pl.Series([""]).str.extract_groups(f"(){regex}").struct.fields
    if not 0 <= number < len(groups):
        raise ConfigError(f"the regular expression has no group {number}")
    return number
