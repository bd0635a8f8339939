"""Valid JSON in its plainest spelling, a column at a time.

>>> texts = pl.Series([r'[ "\\u00e9 \\/ \\\\u00e9", NaN ]'])
>>> print(strict(with_fewest_escapes(without_spaces(texts))).item())
["é / \\\\u00e9","NaN"]
"""

import json

import polars as pl

from donkey.formats.json.careful import STRING_OR_NOT_FINITE
from donkey.types.json_values import NOT_FINITE, STRING_PATTERN, compact

SPACE_BY_A_MARK = r"[\t\r]| [\]}:,]|[\[{:,] "
ESCAPE = r"\\u[dD][89abAB]..\\u....|\\u....|\\."


def without_spaces(texts: pl.Series) -> pl.Series:
    if not len(at := texts.str.contains(SPACE_BY_A_MARK).arg_true()):
        return texts
    return texts.scatter(at, texts.gather(at).str.replace_all(rf"({STRING_PATTERN})|\s+", "$1"))


def with_fewest_escapes(texts: pl.Series) -> pl.Series:
    if not len(at := texts.str.contains(r"\\[u/]").arg_true()):
        return texts
    escaped = texts.gather(at)
    # Those that stay are listed too, so that the second of two backslashes starts no escape.
    escapes = escaped.str.extract_all(ESCAPE).explode().unique()
    plainest = {escape: compact(json.loads(f'"{escape}"'))[1:-1] for escape in escapes}
    return texts.scatter(at, escaped.str.replace_many(plainest))


def strict(texts: pl.Series) -> pl.Series:
    """A number that is not finite becomes a string."""
    if not len(at := texts.str.contains("|".join(NOT_FINITE)).arg_true()):
        return texts
    quoted = (
        STRING_OR_NOT_FINITE.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], text)
        for text in texts.gather(at)
    )
    return texts.scatter(at, pl.Series(quoted))
