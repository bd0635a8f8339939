"""With no dialect set: what databases read alike."""

from collections.abc import Mapping
from itertools import count

import polars as pl

from donkey.sql.dialects.base import Dialect


class Common(Dialect):
    name = "common"
    name_quotes = '"`'
    dollar_quotes = True
    # MySQL takes a backslash for an escape.
    unwritable = r"[\x00\\]"
    # Two clients drop the CR of a CRLF.
    needs_escaping = r"\r\n"
    special_characters = "\0\r\\"
    types: Mapping[str, str] = {**Dialect.types, "text": "text", "json": "text"}
    begin = "begin"

    def escape_strings(self, texts: pl.Series) -> pl.Series:
        return pl.Series([_with_crlf(text) for text in texts], dtype=pl.String)


def _with_crlf(text: str) -> str:
    """No operator joins strings in every database, but all have `replace`."""
    marker = next(marker for number in count() if (marker := f"~{number or ''}~") not in text)
    marked = text.replace("'", "''").replace("\r\n", f"\r{marker}\n")
    return f"replace('{marked}', '{marker}', '')"


DIALECT = Common()
