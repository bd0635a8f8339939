"""Finds the records in a JSON document, and hands them on one to a line, in flat memory."""

import json
import re
from collections.abc import Callable, Generator, Iterator

import numpy as np
import polars as pl

from donkey.core.errors import DataError, did_you_mean, shown
from donkey.files.decoding import Undecodable
from donkey.formats.json.splitting import (
    WITHIN_A_LINE,
    object_ends,
    one_to_a_line,
    top_level_marks,
)
from donkey.formats.json.text import COMMA
from donkey.formats.lines import MOST_RECORD_BYTES, Block, line_ends_in, too_long
from donkey.types.json_values import MOST_DEPTH

WHOLE_DOCUMENT = "."
USUAL_MEMBERS = ("data", "items", "records", "results", "rows", "value")
"""An empty array of such a name is an empty set of records."""
FIRST_WINDOW = 4096
SCALAR = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[^\s,:\[\]{}"]+', re.DOTALL)


class Document:
    def __init__(
        self,
        chunks: Iterator[bytes],
        source: str,
        prefix: str,
        note: Callable[[str], None],
        block_bytes: int,
    ) -> None:
        self._chunks, self._source, self._prefix, self._note = chunks, source, prefix, note
        self._block_bytes = block_bytes
        self._key = f"{prefix}.record"
        self._data, self._at, self._line = b"", 0, 1
        self._kept: list[bytes] | None = None
        """What has been read, while the document may yet turn out to be one record."""
        self._kept_bytes = 0
        self._found: str | None = None
        self._arrays: list[str] = []
        self._empty: str | None = None
        self._after_comma = False

    def blocks(self, record: str | None) -> Iterator[Block]:
        """`record` is the path of the member that holds them. Default: the only one that may."""
        first = self._next()
        if not first:
            return
        if first not in b"[{":
            raise self._broken("an array or an object")
        if first == b"[" and record:
            raise DataError(
                f"{self._source} is an array, with no member {record}: drop {self._key}"
            )
        if first == b"[":
            yield from self._records()
        elif record == WHOLE_DOCUMENT:
            yield from self._one_record()
        else:
            yield from self._envelope(record)
        while first == b"{" and self._next() == b"{":
            yield from self._further_objects(record)
        if self._next():
            raise self._broken("the end of the file")

    def _further_objects(self, record: str | None) -> Iterator[Block]:
        """One object may follow another, as jq writes them, or as the pages of an answer."""
        if record and record != WHOLE_DOCUMENT:
            yield from self._envelope(record)
            return
        if self._found is not None:
            raise DataError(
                f"{self._source}, line {self._line}: a second object starts, so each may be"
                f" a record, or an envelope whose records are in {self._found}",
                f"Set {self._key}={WHOLE_DOCUMENT} or {self._key}={self._found}",
            )
        ends = object_ends(self._window(self._block_bytes)) + 1
        if not len(ends):
            yield from self._one_record()
            return
        line, data = self._line, np.frombuffer(self._take(int(ends[-1])), np.uint8)
        listed = np.insert(data, ends, COMMA).tobytes()
        yield self._items_block(line, listed, ends + np.arange(len(ends)))

    def _envelope(self, record: str | None) -> Iterator[Block]:
        line, self._kept, self._found = self._line, None if record else [], None
        yield from self._members((), record)
        if record and self._found is None:
            listed = f"The arrays in it are: {', '.join(self._arrays)}" if self._arrays else ""
            raise DataError(
                f"{self._source} has no member {record}, which {self._key} names",
                did_you_mean(record, self._arrays) or listed,
            )
        if self._found is None and self._empty is not None and self._next() != b"{":
            raise DataError(
                f"{self._source} may be one record, or an envelope whose {self._empty} is empty",
                f"Set {self._key}={WHOLE_DOCUMENT} or {self._key}={self._empty}",
            )
        if self._found is None:
            if self._kept is None:
                raise too_long(self._source, line)
            kept, self._kept = self._kept, None
            yield self._block(b"".join(kept).rstrip(), line)

    def _members(self, path: tuple[str, ...], record: str | None) -> Iterator[Block]:
        if len(path) > MOST_DEPTH:
            raise DataError(
                f"{self._source}, line {self._line}: it is nested more than {MOST_DEPTH} deep"
            )
        self._take(1)
        more = self._next() != b"}"
        while more:
            if self._next() != b'"':
                raise self._broken("a key in double quotes")
            name = str(self._scalar())
            self._expect(b":")
            yield from self._member((*path, name), record)
            if more := self._next() == b",":
                self._take(1)
        self._expect(b"}")

    def _member(self, path: tuple[str, ...], record: str | None) -> Iterator[Block]:
        name, first = ".".join(path), self._next()
        if first == b"[" and len(self._arrays) < 20:
            self._arrays.append(name)
        if record == name or (first == b"[" and not record and self._holds_objects(name)):
            self._choose(name, stated=bool(record))
            if first not in b"[{":
                raise self._broken(f"an array or an object in {name}")
            yield from self._records() if first == b"[" else self._one_record()
        elif first == b"{":
            yield from self._members(path, record)
        elif first == b"[":
            for _ in self._items():
                pass
        else:
            self._scalar()

    def _holds_objects(self, name: str) -> bool:
        inside = self._window(FIRST_WINDOW)[1:].lstrip()[:1]
        if inside == b"]" and name.rpartition(".")[2].lower() in USUAL_MEMBERS:
            return True
        if inside == b"]" and self._empty is None:
            self._empty = name
        return inside == b"{"

    def _choose(self, name: str, *, stated: bool) -> None:
        if self._found == name:
            raise DataError(f"{self._source}, line {self._line}: it has the member {name} twice")
        if self._found is not None:
            raise DataError(
                f"{self._source}: both {self._found} and {name} may hold the records",
                f"Choose one, as in {self._key}={self._found}",
                f"If the whole file is one record, set {self._key}={WHOLE_DOCUMENT}",
            )
        self._found, self._kept = name, None
        if not stated:
            self._note(f"{self._source}: read the records in its member {name}")

    def _records(self) -> Iterator[Block]:
        for line, data, ends in self._items():
            if len(ends) > 1 or data[:-1].strip() or data[-1:] == b"," or self._after_comma:
                yield self._items_block(line, data, ends)

    def _items_block(self, line: int, data: bytes, ends: np.ndarray) -> Block:
        text, starts, missing = one_to_a_line(data, ends)
        lines = pl.Series(starts + line)
        if missing is not None:
            raise DataError(
                f"{self._source}, line {lines[missing]}: it is not JSON: a comma too many"
            )
        return Block(self._source, text, len(ends), lines, folded=True)

    def _one_record(self) -> Iterator[Block]:
        line, pieces, size = self._line, [b"{"], 0
        for _, data, _ in self._items():
            pieces.append(data)
            if (size := size + len(data)) > MOST_RECORD_BYTES:
                raise too_long(self._source, line)
        yield self._block(b"".join(pieces), line)

    def _block(self, record: bytes, line: int) -> Block:
        text = record.translate(WITHIN_A_LINE) + b"\n"
        return Block(self._source, text, 1, line, folded=True)

    def _items(self) -> Generator[tuple[int, bytes, np.ndarray], None, None]:
        """Runs of a container's whole items: the first line, the bytes, and where each ends."""
        closer = b"]" if self._take(1) == b"[" else b"}"
        size, self._after_comma = FIRST_WINDOW, False
        usual = self._block_bytes // 2  # One chunk, which is then taken whole, fills it.
        while True:
            window = self._window(size, or_more=size == usual)
            ends = top_level_marks(window)
            if len(ends):
                line, data = self._line, self._take(int(ends[-1]) + 1)
                if data[-1:] not in (b",", closer):
                    raise DataError(
                        f"{self._source}, line {self._line}: it is not JSON: a bracket has no match"
                    )
                yield line, data, ends
                if data[-1:] == closer:
                    return
                size, self._after_comma = min(size * 16, usual), True
            elif len(window) < size:
                self._next()
                raise DataError(
                    f"{self._source} is cut off, or a quote or bracket is left open,"
                    f" in or after line {self._line}"
                )
            elif size > MOST_RECORD_BYTES:
                raise too_long(self._source, self._line)
            else:
                size = min(size * 4, MOST_RECORD_BYTES + 1)

    def _scalar(self) -> object:
        size = FIRST_WINDOW
        while (token := SCALAR.match(self._window(size))) and token.end() >= size - 1:
            if (size := size * 4) > MOST_RECORD_BYTES:
                raise too_long(self._source, self._line)
        try:
            value = json.loads(token[0] if token else b"", parse_int=str)
        except ValueError:
            raise self._broken("a value") from None
        self._take(token.end() if token else 0)
        return value

    def _expect(self, mark: bytes) -> None:
        if self._next() != mark:
            raise self._broken(mark.decode())
        self._take(1)

    def _next(self) -> bytes:
        """Pass any spaces, and give the byte after them, without taking it."""
        while (window := self._window(256))[:1].isspace():
            self._take(len(window) - len(window.lstrip()))
        return window[:1]

    def _window(self, size: int, *, or_more: bool = False) -> bytes:
        if len(self._data) - self._at < size:
            pieces = [self._data[self._at :]]
            try:
                while (
                    sum(map(len, pieces)) < size and (chunk := next(self._chunks, None)) is not None
                ):
                    pieces.append(chunk)
            except Undecodable as fault:
                line = self._line + sum(piece.count(b"\n") for piece in pieces)
                raise fault.at(self._source, line, self._prefix) from None
            self._data, self._at = b"".join(pieces), 0
        return self._data[self._at : None if or_more else self._at + size]

    def _take(self, size: int) -> bytes:
        taken = self._window(size)
        self._at += size
        self._line += line_ends_in(taken)
        if self._kept is not None:
            self._kept.append(taken)
            self._kept_bytes += size
            self._kept = self._kept if self._kept_bytes <= MOST_RECORD_BYTES else None
        return taken

    def _broken(self, wanted: str) -> DataError:
        found = self._window(80).decode(errors="replace").partition("\n")[0]
        if not found:
            return DataError(f"{self._source} is cut off at line {self._line}")
        return DataError(
            f"{self._source}, line {self._line}: it is not JSON:"
            f" expected {wanted} at {shown(found)}"
        )
