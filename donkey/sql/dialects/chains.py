"""A string as a chain of short literals and character codes, for clients that read into quotes."""

import re
from collections.abc import Iterator


def links(text: str, special: str, longest: int, code: str, prefix: str = "") -> Iterator[str]:
    """Each `special` character is given by the function `code`, and the rest in quotes."""
    for place, part in enumerate(re.split(f"({special})", text)):
        if place % 2:
            yield f"{code}({ord(part)})"
            continue
        for start in range(0, len(part), longest):
            yield prefix + "'" + part[start : start + longest].replace("'", "''") + "'"


def chained(parts: list[str], operator: str, most: int = 50) -> str:
    """Long chains are nested, since parsers limit the depth of an expression."""
    while len(parts) > 1:
        groups = (parts[start : start + most] for start in range(0, len(parts), most))
        parts = [f"({operator.join(group)})" for group in groups]
    return parts[0]
