"""The text before the first row and after the last."""

import re

from donkey.core.errors import ConfigError

ROW_COUNT = re.compile("@ROW_COUNT@", re.IGNORECASE)


def as_lines(text: str | None) -> str:
    """The text with LF between its lines and after the last, or nothing for no text."""
    return text.replace("\r\n", "\n").removesuffix("\n") + "\n" if text else ""


def header_text(header: str | None, prefix: str) -> str:
    if header and ROW_COUNT.search(header):
        raise ConfigError(
            f"{prefix}.header: the rows are not yet counted there",
            f"@ROW_COUNT@ belongs in {prefix}.footer.",
        )
    return as_lines(header)


def footer_text(footer: str | None, rows: int) -> str:
    """
    >>> footer_text("-- @ROW_COUNT@ rows", 4)
    '-- 4 rows\\n'
    """
    return ROW_COUNT.sub(str(rows), as_lines(footer))
