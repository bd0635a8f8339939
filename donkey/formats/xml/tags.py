"""Where a block's tags and attributes stand. It takes no knowledge of the blocks before."""

import re

import numpy as np
import polars as pl

from donkey.core.views import Cutter, Flags
from donkey.formats.xml.masking import BLANK, STAND_INS, masked
from donkey.formats.xml.numbering import Numbers, numbered, numbered_spans

OPEN, CLOSE, SLASH = b"<>/"
QUOTES = b"\"'"
ELEMENT = re.compile(r"</?([^ \t\n/>]*)")
ATTRIBUTE = re.compile(r"(?<=[ \t\n])([^ \t\n=]++)[ \t\n]*+=[ \t\n]*+.$")
FORBIDDEN = ("]]>", "\ufffe", "\uffff")


def declares(attribute: str) -> bool:
    """Whether an attribute of this name declares a namespace."""
    return attribute.partition(":")[0] == "xmlns"


class Tags:
    """The whole tags in a block, up to `end`. It may be any text, well-formed or not.

    Values cut a tag into phrases, such as `<a b="`, ` c="` and `/>`, of which a document has few.
    """

    def __init__(self, text: bytes) -> None:
        self.text = text
        hidden = masked(text)
        self._shown = hidden.text
        self._codes = codes = np.frombuffer(hidden.text, np.uint8)
        self._cutter = Cutter(hidden.text)
        self.doubtful = hidden.doubtful
        """Whether it may be ill-formed even if all its `spellings` are right."""
        self._scan()
        self.closing = codes[self.starts + 1] == SLASH
        self.empty = (codes[self.ends - 2] == SLASH) & ~self.closing
        self.end = int(self.ends[-1]) if len(self) else 0
        if len(hidden.starts):
            inside = self.starts.searchsorted(hidden.starts) - 1
            self.doubtful |= bool((np.append(self.ends, 0)[inside] > hidden.starts).any())
            self.end = int(hidden.ends[hidden.ends <= self._stop].max(initial=self.end))
        self._read_names()
        self._read_characters(hidden.text[: self.end])
        self._read_references()

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def spellings(self) -> set[str]:
        """What is right wherever it stands, once it was right somewhere."""
        return {*self.phrases, *self.declarations, *self.references}

    def find(self, reference: str) -> int:
        return self._shown.index(reference.encode())

    def slices(self, starts: Numbers, ends: Numbers) -> pl.Series:
        """The text in each span, still escaped, and null for an empty span."""
        texts = self._cutter.cut(starts, ends - starts, starts < ends)
        if self.has_blanks:
            texts = texts.str.strip_chars(BLANK)
            if texts.str.contains(BLANK, literal=True).any():
                return texts.str.replace_all(f"{BLANK}+", "")
        return texts

    def with_text_before(self, tags: Numbers) -> Numbers:
        """Those of these rising tags that have more than spaces between them and the one before."""
        tags = tags[self.ends[tags - 1] < self.starts[tags]]
        bounds = np.stack([self.ends[tags - 1], self.starts[tags]], 1).ravel()
        solid = self._codes > ord(" ")
        for stand_in in STAND_INS if self.has_blanks else ():
            solid |= self._codes == ord(stand_in)
        return tags[np.logical_or.reduceat(solid, bounds)[::2]] if len(tags) else tags

    def _scan(self) -> None:
        """Step through all tags at once, an attribute at a time."""
        codes = self._codes
        is_mark = ((codes | OPEN ^ CLOSE) == CLOSE) | (codes == QUOTES[0]) | (codes == QUOTES[1])
        marks = np.flatnonzero(is_mark)
        signs = np.append(codes[marks], np.uint8(OPEN))
        opens = np.flatnonzero(signs == OPEN)
        lasts, limits = opens[:-1] + 1, opens[1:]
        going = np.flatnonzero((signs[lasts] != CLOSE) & (lasts < limits))
        partners = np.full(len(marks), len(marks))
        for quote in QUOTES if len(going) else ():
            own = np.flatnonzero(signs == quote)
            partners[own[:-1]] = own[1:]
        quotes = [going[:0]]
        while len(going):
            quotes.append(at := lasts[going])
            lasts[going] = at = np.minimum(partners[at] + 1, limits[going])
            going = going[(signs[at] != CLOSE) & (signs[at] != OPEN)]
        broken = np.flatnonzero(lasts == limits)
        count = broken[0] if len(broken) else len(lasts)
        self.doubtful |= bool(count < len(lasts) - 1)
        self._stop = marks[opens[count]] if len(broken) else len(codes)
        left = np.sort(np.concatenate(quotes))
        left = left[left < opens[count]]
        right, opens = partners[left], opens[:count]
        self.starts, self.ends = marks[opens], marks[lasts[:count]] + 1
        self.value_starts, self.value_ends = marks[left] + 1, marks[right]
        self._phrase_starts = np.concatenate([self.starts, self.value_ends + 1])
        self._phrase_ends = marks[np.concatenate([opens, right]) + 1] + 1
        self.owners = (signs == OPEN).cumsum()[left] - 1 if len(left) else left
        """The tag of each attribute."""

    def _read_names(self) -> None:
        starts, owners = self._phrase_starts, self.owners
        self.phrases, numbers = numbered_spans(self._shown, starts, self._phrase_ends)
        self.elements = [found[1] if (found := ELEMENT.match(p)) else "" for p in self.phrases]
        """The element that each phrase names, if any."""
        self.attributes = [found[1] if (found := ATTRIBUTE.search(p)) else "" for p in self.phrases]
        self.heads = numbers[: len(self)]
        """The first phrase of each tag."""
        is_first = np.diff(owners, prepend=-1) > 0
        leads = np.where(is_first, owners, len(self) + np.arange(len(owners)) - 1)
        self.leads = numbers[leads]
        """The phrase before each attribute's value."""
        self.declarations, self.declared = [""], np.zeros(len(self), np.int64)
        """The different ways in which tags declare namespaces, and which each tag has."""
        if any(is_declaration := [declares(name) for name in self.attributes]):
            self._set_declarations_apart(np.array(is_declaration)[self.leads], starts[leads])

    def _set_declarations_apart(self, own: Flags, starts: Numbers) -> None:
        texts = self._cutter.cut(starts[own], (self.value_ends + 1 - starts)[own])
        each = pl.DataFrame({"tag": pl.Series(self.owners[own]).set_sorted(), "text": texts})
        joined = each.group_by("tag").agg(pl.col("text").str.join())
        declarations, numbers = numbered(joined["text"])
        self.declarations += declarations
        self.declared[joined["tag"].to_numpy()] = numbers + 1
        self.owners, self.leads = self.owners[~own], self.leads[~own]
        self.value_starts, self.value_ends = self.value_starts[~own], self.value_ends[~own]

    def _read_characters(self, shown: bytes) -> None:
        codes = np.frombuffer(self.text, np.uint8)
        controls = np.flatnonzero(codes < ord(" "))
        self.breaks, self.tabs = (controls[codes[controls] == code] for code in b"\n\t")
        self.doubtful |= len(self.breaks) + len(self.tabs) < len(controls)
        self.has_blanks = BLANK.encode() in shown
        for text, marks in zip((shown, self.text, self.text), FORBIDDEN, strict=True):
            # The search for one byte is by far the quicker.
            if marks.encode()[0] in text:
                self.doubtful |= pl.Series([text]).bin.contains(marks.encode()).item()
        self.stand_ins = {key: mark for key, mark in STAND_INS.items() if key.encode() in shown}

    def _read_references(self) -> None:
        self.references: list[str] = []
        self.escapes = starts = np.arange(0)
        """Where they start."""
        if b"&" in self._shown:
            codes = self._codes[: self.end]
            self.escapes = starts = np.flatnonzero(codes == ord("&"))
            stops = np.append(np.flatnonzero(codes == ord(";")), len(codes))
            ends = stops[stops.searchsorted(starts)] + 1
            if (ends > np.append(starts[1:], len(codes))).any():
                self.doubtful = True
            else:
                self.references, _ = numbered_spans(self._shown, starts, ends)
