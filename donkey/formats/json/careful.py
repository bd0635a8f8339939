"""One record at a time: why it is bad, and its JSON in the plainest spelling."""

import json
import re
from json import JSONDecodeError

from donkey.core.errors import shown
from donkey.core.json_values import NOT_FINITE, BadJson, Number, compact, parsed

STRING_OR_NOT_FINITE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(?<![-+.\w])(NaN|-?Infinity)')

_decode = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number).decode


def fault_in(text: str) -> tuple[str, int | None]:
    """Why a line is no record, and where in it the syntax breaks, if it does."""
    try:
        parsed(_not_finite_as(text, "0{space}"))
    except BadJson as error:
        if not isinstance(syntax := error.__context__, JSONDecodeError):
            return f"the record {error}", None
        rest = text[syntax.pos :].strip().partition("\r")[0]
        fault = syntax.msg[0].lower() + syntax.msg[1:].removesuffix(" at")
        return f"it is not JSON: {fault} at {shown(rest) if rest else 'the end'}", syntax.pos
    return f"{shown(text.strip())} is not an object, which a record must be", None


def as_json(text: str) -> str:
    """A value as strict JSON with no needless escapes. A number that is not finite is a string."""
    return _not_finite_as(compact(_decode(text)), '"{word}"')


def _not_finite_as(text: str, template: str) -> str:
    def respelt(found: re.Match[str]) -> str:
        word = found[1]
        return template.format(word=word, space=" " * (len(word) - 1)) if word else found[0]

    holds_any = any(word in text for word in NOT_FINITE)
    return STRING_OR_NOT_FINITE.sub(respelt, text) if holds_any else text
