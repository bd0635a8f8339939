"""One document, read once, a block at a time.

Expat is the only judge of what is well-formed. It is spared a block in which all is spelt as
in blocks that it has passed, and in which nothing else is in doubt.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial

from donkey.core.errors import DataError
from donkey.core.pool import mapped
from donkey.files.decoding import Undecodable
from donkey.formats.lines import with_line_feeds
from donkey.formats.xml.gathering import Gathering
from donkey.formats.xml.masking import ended_for_now
from donkey.formats.xml.outline import Opened, Outline
from donkey.formats.xml.places import Doubt
from donkey.formats.xml.prolog import PREDEFINED, Flaw, Prolog
from donkey.formats.xml.tags import Tags
from donkey.formats.xml.tree import Piece, Shape

LARGEST_RECORD = 64 << 20
MOST_SPELLINGS = 100_000


class TooLarge(DataError):
    """What was taken for a record may be the element that holds them all."""


class Document:
    def __init__(self, source: str, record: str | None, shape: Shape, most: float) -> None:
        self.records = 0
        self.line = 1
        """Where the text that is yet to be taken starts."""
        self._source, self._shape, self._most = source, shape, most
        self._record = record.strip("/").split("/") if record else None
        self._prolog = Prolog(b"", last=False)
        self._above: list[Opened] = []
        self._root_ended = False
        self._proved: set[str] = set()
        self._record_tag = b"<"
        self._unreadable: Undecodable | DataError | None = None
        """What ended the text early. It waits until all before it is read."""

    def pieces(self, chunks: Iterable[bytes]) -> Iterator[Piece]:
        """To the end, or until `most` records are in. What lies beyond them can't fail."""
        return mapped(lambda piece: piece(), self._work(self._decoded(chunks)))

    def _decoded(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        try:
            yield from map(with_line_feeds, chunks)
        except (Undecodable, DataError) as error:
            self._unreadable = error

    def _work(self, chunks: Iterator[bytes]) -> Iterator[Callable[[], Piece]]:
        held, tried = b"", 0
        blocks = self._blocks(self._after_prolog(chunks), chunks)
        for tags, last in mapped(lambda block: (Tags(block[0]), block[1]), blocks):
            if held:
                held += tags.text
                # Waiting for twice the text keeps the time for a long record linear.
                if not last and len(held) < min(2 * tried, LARGEST_RECORD):
                    continue
                tags = Tags(held)
            held = yield from self._take(tags, last and not self._unreadable)
            tried = len(held)
            if self.records >= self._most:
                return
        if self._unreadable:
            self.line += held.count(b"\n")
            raise self._unreadable

    def _after_prolog(self, chunks: Iterator[bytes]) -> bytes:
        start = b""
        while self._prolog.text is None:
            chunk = next(chunks, None)
            start += chunk or b""
            try:
                self._prolog = Prolog(start, last=chunk is None and not self._unreadable)
            except Flaw as flaw:
                raise self._error(start, flaw) from None
            if self._prolog.text is None and chunk is None and self._unreadable:
                self.line += start.count(b"\n")
                raise self._unreadable
            if self._prolog.text is None and len(start) > LARGEST_RECORD:
                raise self._too_large()
        self.line += self._prolog.text.count(b"\n")
        return start[len(self._prolog.text) :]

    def _blocks(self, text: bytes, chunks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
        """Each with whether it is the last. They end where a record most likely does."""
        for chunk in chunks:
            start = text.rfind(self._record_tag)
            end = text.rfind(b">", 0, start) + 1 if start > 0 else 0
            end = end or len(text)
            yield text[:end], False
            text = text[end:] + chunk
        yield text, True

    def _take(self, tags: Tags, last: bool) -> Generator[Callable[[], Piece], None, bytes]:
        """Give the whole records, and return the text that must wait for more."""
        self._prolog.learn(self._entities(tags))
        try:
            if self._prolog.has_markup and self._entities(tags):
                self._prove(tags, last)
                tags = Tags(self._prolog.expanded(tags.text))
            outline = self._outline(tags, last)
            end = self._end(outline)
            gathering = Gathering(outline, end, self._shape)
        except Flaw as flaw:
            error = self._error(tags.text, flaw)
            yield from self._take(Tags(tags.text[: flaw.at]), last=False)
            if self.records < self._most:
                raise error from None
            return b""
        if records := int(outline.records.searchsorted(end)):
            self.records += records
            place = outline.places[outline.placed[outline.records[0]]]
            self._record_tag = f"<{place.written}".encode()
            yield partial(gathering.piece, self.line)
        taken = tags.end if end == len(tags) else int(tags.starts[end])
        self._above = outline.open_before(end)
        self._root_ended |= bool(end) and not self._above
        self.line += int(tags.breaks.searchsorted(taken))
        rest = tags.text[taken:]
        if self.records >= self._most:
            return rest
        is_long_and_outside = end == len(tags) and len(rest) > LARGEST_RECORD // 16
        if is_long_and_outside and (parted := ended_for_now(rest)) != rest:
            return (yield from self._take(Tags(parted), last))
        if len(rest) > LARGEST_RECORD:
            if end < len(tags):  # What it repeats may be the real records.
                Gathering(outline, len(tags), self._shape).grouped()
            raise self._too_large()
        return rest

    def _outline(self, tags: Tags, last: bool) -> Outline:
        spellings, entities = tags.spellings, self._entities(tags)
        needs_proof = last or tags.doubtful or entities or not spellings <= self._proved
        if needs_proof:
            self._prove(tags, last)
            if len(self._proved) > MOST_SPELLINGS:
                self._proved.clear()
            self._proved |= spellings
        for entity in entities:
            # Where a DTD went unread, expat drops an attribute's unknown entity without a word.
            try:
                self._prolog.meaning(entity)
            except Flaw as flaw:
                raise Flaw(tags.find(entity), flaw.reason) from None
        try:
            outline = Outline(tags, self._above, self._prolog, self._record)
        except Doubt:
            self._prove(tags, last)
            raise
        if outline.leaves_root and not needs_proof:
            self._prove(tags, last)
        return outline

    def _end(self, outline: Outline) -> int:
        """The tag that starts the first record which is not whole, or not wanted."""
        records, tags = outline.records, len(outline.tags)
        count = len(records) - bool(len(records) and outline.closers[records[-1]] == tags)
        if self.records + count >= self._most:
            return int(outline.closers[records[int(self._most) - self.records - 1]]) + 1
        return int(records[count]) if count < len(records) else tags

    def _entities(self, tags: Tags) -> list[str]:
        return [r for r in tags.references if r not in PREDEFINED and not r.startswith("&#")]

    def _prove(self, tags: Tags, last: bool) -> None:
        above = b"<_/>" if self._root_ended else b"".join(each.tag for each in self._above)
        self._prolog.prove(above, tags.text, last=last)

    def _error(self, text: bytes, flaw: Flaw) -> DataError:
        line = self.line + text.count(b"\n", 0, flaw.at)
        return DataError(f"{self._source}, line {line}: {flaw.reason}")

    def _too_large(self) -> TooLarge:
        return TooLarge(
            f"{self._source}, line {self.line}: a record is larger than {LARGEST_RECORD >> 20} MB"
        )
