"""Rows from a JSON document."""

import re
from dataclasses import dataclass

from donkey.slurpers.jsonl import JsonlSlurper

OBJECT_ON_EACH_LINE = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


@dataclass(frozen=True, kw_only=True)
class JsonSlurper(JsonlSlurper):
    """Reads a JSON array of objects, which may stand in an envelope such as `{"data": […]}`."""

    def is_one_to_a_line(self, head: bytes) -> bool:
        return bool(OBJECT_ON_EACH_LINE.match(head))
