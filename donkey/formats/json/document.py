"""Finds the records in a JSON document, and hands them on one to a line, in flat memory.

Only the envelope is walked here. Python's parser says where each value in it ends, and msgspec
vouches for whole runs of records at once.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from json import JSONDecodeError
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from donkey.core.errors import DataError, did_you_mean, quote_value
from donkey.core.report import Note
from donkey.files.decoding import Undecodable
from donkey.formats.lines import BLOCK_BYTES, MOST_RECORD_BYTES, Block, line_ends_in, too_long
from donkey.types.json_values import MOST_DEPTH

WHOLE_DOCUMENT = "."
USUAL_MEMBERS = ("data", "items", "records", "results", "rows", "value")
"""An empty array of such a name is an empty set of records."""
MOST_KEPT_RUNS = 10
LONGEST_TOKEN = len(r"\ud83d\udc34")
"""An error this near to the end of what has been read may only mean that more is to come."""
SPACES = re.compile(r"[ \t\r\n]*")
BETWEEN_OBJECTS = re.compile(r'(\}[ \t\r\n]*,?[ \t\r\n]*\{)(?:[ \t\r\n]*"[^"]*")?')
"""From the end of one object to the start of the next, and on to the end of its first key."""
# Like a line end, each of these may stand between tokens but not within a string.
WITHIN_A_LINE = bytes.maketrans(b"\r\n", b"\t\r")

_value_at = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode
_split_values = msgspec.json.Decoder(msgspec.Raw).decode_lines


def describe_syntax_error(error: JSONDecodeError, text: str) -> str:
    """Python's complaint about the text, in our words."""
    rest = re.split("[\r\n]", text[error.pos :].strip(), maxsplit=1)[0]
    fault = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    return f"it is not JSON: {fault} at {quote_value(rest) if rest else 'the end'}"


class Run(NamedTuple):
    data: bytes
    """Values, one to a line."""
    lines: list[int]
    """The line of the document on which each starts."""

    @classmethod
    def of(cls, value: bytes, line: int) -> "Run":
        return cls(value.translate(WITHIN_A_LINE) + b"\n", [line])


@dataclass
class Envelope:
    """What a document holds besides its records. It is filled in as they are read."""

    record: str = WHOLE_DOCUMENT
    """The member that holds the records; empty if the document is an array of them."""
    members: dict[str, bytes] = field(default_factory=dict)
    """The JSON of each other member, by its path. Of an array, only its first elements."""


class Document:
    def __init__(
        self,
        chunks: Iterator[bytes],
        source: str,
        prefix: str,
        note: Note,
        envelope: Envelope | None = None,
    ) -> None:
        """An API's page gives an `envelope`, to be filled in."""
        self._envelope = envelope
        self._text = _Cursor(chunks, source, prefix)
        self._source, self._note = source, note
        self._key = f"{prefix}.record"
        self._found: str | None = None
        self._arrays: list[str] = []
        self._empty: str | None = None

    def blocks(self, record: str | None, size: int) -> Iterator[Block]:
        """`record` is the path of the member that holds them. Default: the only one that may."""
        data, lines, fault = bytearray(), [], None
        try:
            for run in self._read_records(record):
                data += run.data
                lines += run.lines
                if len(data) >= size:
                    yield Block(self._source, bytes(data), len(lines), pl.Series(lines), True)
                    data, lines = bytearray(), []
        except DataError as error:
            fault = error  # A row limit may end the reading before it.
        if lines:
            yield Block(self._source, bytes(data), len(lines), pl.Series(lines), True)
        if fault:
            raise fault

    def _read_records(self, record: str | None) -> Iterator[Run]:
        text = self._text
        first = text.peek()
        if first not in ("[", "{"):
            raise text.unexpected("an array or an object")
        if first == "[" and record:
            raise DataError(
                f"{self._source} is an array, with no member {record}: drop {self._key}"
            )
        if first == "[":
            if self._envelope:
                self._envelope.record = ""
            yield from self._read_array()
        elif record == WHOLE_DOCUMENT:
            yield from self._read_values(self._is_at_object)
        else:
            yield from self._read_envelopes(record)
        if text.peek():
            raise text.unexpected("the end of the file")

    def _read_envelopes(self, record: str | None) -> Iterator[Run]:
        """One object may follow another, as jq writes them, or as the pages of an answer."""
        yield from self._read_envelope(record)
        while record and self._is_at_object():
            yield from self._read_envelope(record)
        if self._is_at_object() and self._found is not None:
            raise self._text.error(
                f"a second object starts, so each may be a record, or an envelope whose records"
                f" are in {self._found}",
                f"Set {self._key}={WHOLE_DOCUMENT} or {self._key}={self._found}",
            )
        if self._is_at_object():
            yield from self._read_values(self._is_at_object)

    def _read_envelope(self, record: str | None) -> Iterator[Run]:
        text = self._text
        line, text.kept, self._found = text.line, None if record else bytearray(), None
        yield from self._read_members((), record)
        kept, text.kept = text.kept, None
        if self._found is not None:
            return
        if record:
            listed = f"The arrays in it are: {', '.join(self._arrays)}" if self._arrays else ""
            raise DataError(
                f"{self._source} has no member {record}, which {self._key} names",
                did_you_mean(record, self._arrays) or listed,
            )
        if self._empty is not None and not self._is_at_object():
            raise DataError(
                f"{self._source} may be one record, or an envelope whose {self._empty} is empty",
                f"Set {self._key}={WHOLE_DOCUMENT} or {self._key}={self._empty}",
            )
        if kept is None:
            raise too_long(self._source, line)
        yield Run.of(bytes(kept), line)

    def _read_members(self, path: tuple[str, ...], record: str | None) -> Iterator[Run]:
        text = self._text
        if len(path) > MOST_DEPTH:
            raise text.error(f"it is nested more than {MOST_DEPTH} deep")
        text.expect("{")
        more = text.peek() != "}"
        while more:
            if text.peek() != '"':
                raise text.unexpected("a key in double quotes")
            name = json.loads(text.take_value())
            text.expect(":")
            yield from self._read_member((*path, name), record)
            more = text.accept(",")
        text.expect("}")

    def _read_member(self, path: tuple[str, ...], record: str | None) -> Iterator[Run]:
        text = self._text
        name, first = ".".join(path), text.peek()
        if first == "[" and len(self._arrays) < 20:
            self._arrays.append(name)
        if record == name or (first == "[" and not record and self._holds_objects(name)):
            self._choose_member(name, stated=bool(record))
            if first == "n" and self._envelope:  # As many APIs spell an empty last page.
                text.take_value()
            elif first in ("[", "{"):
                yield from self._read_array() if first == "[" else self._read_values(lambda: False)
            else:
                raise text.unexpected(f"an array or an object in {name}")
        elif first == "{":
            yield from self._read_members(path, record)
        else:
            value = self._skip_array() if first == "[" else text.take_value()
            if self._envelope:
                self._envelope.members[name] = value
                if value == b"null" and name in USUAL_MEMBERS:
                    self._empty = self._empty or name

    def _skip_array(self) -> bytes:
        runs = self._read_array()
        first = b"".join(run.data for run in islice(runs, MOST_KEPT_RUNS))
        for _ in runs:
            pass
        return b"[%s]" % first.strip().replace(b"\n", b",")

    def _holds_objects(self, name: str) -> bool:
        inside = self._text.peek_past_one()
        if inside == "]" and name.rpartition(".")[2].lower() in USUAL_MEMBERS:
            return True
        if inside == "]" and self._empty is None:
            self._empty = name
        return inside == "{"

    def _choose_member(self, name: str, *, stated: bool) -> None:
        if self._found == name:
            raise self._text.error(f"it has the member {name} twice")
        if self._found is not None:
            raise DataError(
                f"{self._source}: both {self._found} and {name} may hold the records",
                f"Choose one, as in {self._key}={self._found}",
                f"If the whole file is one record, set {self._key}={WHOLE_DOCUMENT}",
            )
        self._found, self._text.kept = name, None
        if self._envelope:
            self._envelope.record = name
        if not stated:
            self._note(f"{self._source}: read the records in its member {name}")

    def _read_array(self) -> Iterator[Run]:
        self._text.expect("[")
        if not self._text.accept("]"):
            yield from self._read_values(self._pass_comma, comma=True)

    def _pass_comma(self) -> bool:
        text = self._text
        if text.accept("]"):
            return False
        if text.peek() == "}":
            raise text.error("it is not JSON: a bracket has no match")
        text.expect(",")
        if text.peek() in (",", "]"):
            raise text.error("it is not JSON: an extra comma")
        return True

    def _is_at_object(self) -> bool:
        return self._text.peek() == "{"

    def _read_values(self, another: Callable[[], bool], *, comma: bool = False) -> Iterator[Run]:
        """The next value and those that follow it."""
        text, more, taken, retry_at = self._text, True, 0, 0
        while more:
            text.peek()
            line, value = text.line, text.take_value()
            yield Run.of(value, line)
            taken += len(value)
            between = text.between_objects(comma) if taken >= retry_at else None
            if (more := another()) and between:
                # Looking ahead may be in vain, so it is kept in proportion to what was taken.
                reach = min(8 * taken, BLOCK_BYTES)
                if run := text.take_run(between, reach):
                    taken += len(run.data)
                    yield run
                else:
                    retry_at = taken + min(reach, text.ahead)


class _Cursor:
    """A cursor in the document. Its UTF-8 is held as Latin-1, so that a character is a byte."""

    def __init__(self, chunks: Iterator[bytes], source: str, prefix: str) -> None:
        self.line = 1
        self.kept: bytearray | None = None
        """Gets all that is taken, up to the size of a record."""
        self._chunks, self._source, self._prefix = chunks, source, prefix
        self._text, self._at = "", 0
        self._ended = False

    @property
    def ahead(self) -> int:
        """How much has been read and not yet taken."""
        return len(self._text) - self._at

    def peek(self) -> str:
        """Pass any spaces, and return the character after them without taking it."""
        while True:
            if (end := self._after_spaces(self._at)) > self._at:
                self._take(end)
            if self._at < len(self._text) or self._ended:
                return self._text[self._at : self._at + 1]
            self._read_more()

    def peek_past_one(self) -> str:
        while (at := self._after_spaces(self._at + 1)) == len(self._text) and not self._ended:
            self._read_more()
        return self._text[at : at + 1]

    def accept(self, mark: str) -> bool:
        if found := self.peek() == mark:
            self._take(self._at + 1)
        return found

    def expect(self, mark: str) -> None:
        if not self.accept(mark):
            raise self.unexpected(mark)

    def take_value(self) -> bytes:
        while True:
            try:
                end = _value_at(self._text, self._at)[1]
            except RecursionError:
                raise self.error(f"it is nested more than {MOST_DEPTH} deep") from None
            except JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated")
                if is_open and self.ahead > MOST_RECORD_BYTES:
                    raise too_long(self._source, self.line) from None
                if self._ended and (is_open or error.pos == len(self._text)):
                    raise self._cut_off_error() from None
                if self._ended or not (is_open or error.pos + LONGEST_TOKEN > len(self._text)):
                    self._take(error.pos)
                    error.pos = 0
                    raise self.error(describe_syntax_error(error, self._rest())) from None
            else:
                if end - self._at > MOST_RECORD_BYTES:
                    raise too_long(self._source, self.line)
                # A number may go on in the next chunk.
                is_whole = self._text[end - 1] in '"]}' or end + LONGEST_TOKEN < len(self._text)
                if is_whole or self._ended:
                    return self._take(end)
            self._read_more()

    def between_objects(self, comma: bool) -> re.Match[str] | None:
        """What stands between the value just taken and the next, if both are objects."""
        found = BETWEEN_OBJECTS.match(self._text, self._at - 1)
        return found if found and ("," in found[1]) == comma else None

    def take_run(self, between: re.Match[str], reach: int) -> Run | None:
        """The objects within reach, but for the last, if the same stands between them all.

        That may also stand within an object. Then some line is no JSON, and the key is tried too.
        """
        for separator in (between[1], between[0]):
            if (last := self._text.rfind(separator, self._at, self._at + reach)) < 0:
                return None
            mark = separator.encode("latin-1").translate(WITHIN_A_LINE)
            run = self._text[self._at : last + 1].encode("latin-1").translate(WITHIN_A_LINE)
            gap = between[1].replace(",", "")[1:-1].encode().translate(WITHIN_A_LINE)
            lines = run.replace(mark, b"}\n" + gap + mark[len(between[1]) - 1 :]) + b"\n"
            try:
                count = len(_split_values(lines))
            except (msgspec.DecodeError, RecursionError):
                continue
            raw = np.frombuffer(lines, np.uint8)
            starts = np.flatnonzero(raw == ord("\n"))[:-1] + 1 + len(gap)
            if count == len(starts) + 1:
                below = np.searchsorted(np.flatnonzero(raw == ord("\r")), np.append(0, starts))
                numbers = (below + self.line).tolist()
                self._take(last + len(between[1]) - 1)
                return Run(lines, numbers)
        return None

    def _read_more(self) -> None:
        """At least as much again as is left, so that a long value is not parsed too often."""
        pieces = [self._text[self._at :]]
        if len(pieces[0]) > MOST_RECORD_BYTES:
            raise too_long(self._source, self.line)
        try:
            while not self._ended and sum(map(len, pieces[1:])) <= len(pieces[0]):
                chunk = next(self._chunks, None)
                self._ended = chunk is None
                pieces.append((chunk or b"").decode("latin-1"))
        except Undecodable as fault:
            line = self.line + sum(piece.count("\n") for piece in pieces)
            raise fault.at(self._source, line, self._prefix) from None
        self._text, self._at = "".join(pieces), 0

    def error(self, reason: str, hint: str = "") -> DataError:
        return DataError(f"{self._source}, line {self.line}: {reason}", hint)

    def unexpected(self, wanted: str) -> DataError:
        if not (found := self._rest().partition("\n")[0]):
            return self._cut_off_error()
        return self.error(f"it is not JSON: expected {wanted} at {quote_value(found)}")

    def _cut_off_error(self) -> DataError:
        return DataError(
            f"{self._source} is cut off, or a quote or bracket is left open,"
            f" in or after line {self.line}"
        )

    def _rest(self) -> str:
        return self._text[self._at : self._at + 200].encode("latin-1").decode(errors="replace")

    def _after_spaces(self, start: int) -> int:
        spaces = SPACES.match(self._text, start)
        return spaces.end() if spaces else start

    def _take(self, end: int) -> bytes:
        taken = self._text[self._at : end].encode("latin-1")
        self._at = end
        self.line += line_ends_in(taken)
        if self.kept is not None:
            self.kept += taken
            self.kept = self.kept if len(self.kept) <= MOST_RECORD_BYTES else None
        return taken
