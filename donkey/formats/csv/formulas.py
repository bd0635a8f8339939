"""Keeping a CSV cell from becoming a formula when a spreadsheet opens it."""

import re

FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
"""A pattern for both Python and Polars."""
TEXT_MARK = "'"


def as_plain_text(text: str) -> str:
    return TEXT_MARK + text if re.match(FORMULA_START, text) else text
