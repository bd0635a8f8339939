"""Why a line is no record, in the words of Python's parser."""

import re
from json import JSONDecodeError

from donkey.core.errors import shown
from donkey.types.json_values import BadJson, parse_json

STRING_OR_NOT_FINITE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(?<![-+.\w])(NaN|-?Infinity)')


def fault_in(text: str) -> tuple[str, int | None]:
    """Why a line is no record, and where in it the syntax breaks, if it does."""
    try:
        # With a zero for each number that is not finite, and all else in its place.
        parse_json(STRING_OR_NOT_FINITE.sub(lambda f: "0".ljust(len(f[1])) if f[1] else f[0], text))
    except BadJson as error:
        if not isinstance(syntax := error.__context__, JSONDecodeError):
            return f"the record {error}", None
        rest = text[syntax.pos :].strip().partition("\r")[0]
        fault = syntax.msg[0].lower() + syntax.msg[1:].removesuffix(" at")
        return f"it is not JSON: {fault} at {shown(rest) if rest else 'the end'}", syntax.pos
    return f"{shown(text.strip())} is not an object, which a record must be", None
