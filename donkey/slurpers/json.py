"""Rows from a JSON document."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from donkey.formats.lines import Block, blocks_of_lines
from donkey.slurpers.jsonl import JsonlSlurper

OBJECT_ON_EACH_LINE = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


@dataclass(frozen=True, kw_only=True)
class JsonSlurper(JsonlSlurper):
    """Reads a JSON array of objects, which may stand in an envelope such as `{"data": […]}`."""

    record: str | None = None
    """The member that holds the records, such as `result.items`; `.` if the file is one record."""

    def blocks(self, head: bytes, chunks: Iterator[bytes], source: str) -> Iterator[Block]:
        if not self.record and OBJECT_ON_EACH_LINE.match(head):
            return blocks_of_lines(chunks, source, self.prefix)
        return self.in_document(chunks, source, self.record)
