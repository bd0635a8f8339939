"""Rows from JSON Lines."""

import re
from dataclasses import dataclass

from donkey.slurpers.json import JsonSlurper

NOT_ONE_TO_A_LINE = re.compile(rb"\s*(?:\[\s*\{|\{[ \t]*[\r\n])")


@dataclass(frozen=True, kw_only=True)
class JsonlSlurper(JsonSlurper):
    """Reads a JSON object from each line. Every key is a column, and numbers keep every digit."""

    def is_one_to_a_line(self, head: bytes) -> bool:
        return not NOT_ONE_TO_A_LINE.match(head)
