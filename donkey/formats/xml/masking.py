"""Hiding what only looks like tags: comments, processing instructions and CDATA sections."""

import re
from dataclasses import dataclass

import numpy as np

from donkey.core.views import Bytes, Cutter
from donkey.formats.xml.numbering import Numbers

# XML allows none of these characters, so they can't be taken for the document's own.
BLANK = "\0"
STAND_INS = {"\1": "<", "\2": "&"}
CDATA_START, CDATA_END = "<![CDATA[", "]]>"
SURELY_RIGHT = (
    r"(?s)^(?:<!--(?:-?[^-])*-->$|<!\[CDATA\["
    r"|<\?(?:[a-wyzA-WYZ_]|xml-)[a-zA-Z0-9_.-]*(?:[ \t\n]|\?>$))"
)
UNENDED = re.compile(rb"(?:[^<&]++|&[^;<&]++;)*+(?P<cdata><!\[CDATA\[.*)?", re.DOTALL)


@dataclass(frozen=True)
class Masked:
    """A block of the same length, with BLANK over them, but for the text in a CDATA section."""

    text: bytes
    starts: Numbers
    ends: Numbers
    """Past the block, for one that does not end in it."""
    doubtful: bool = False


def masked(text: bytes) -> Masked:
    codes = np.frombuffer(text, np.uint8)
    signs = [np.flatnonzero(codes == sign) for sign in b"!?" if sign in text]
    starts = np.sort(np.concatenate([np.arange(0), *signs])) - 1
    starts = starts[(starts >= 0) & (codes[starts] == ord("<"))]
    if not len(starts):
        return Masked(text, starts, starts)
    starts, ends = _outermost(starts, _ends(codes, starts))
    whole = ends <= len(text)
    right = Cutter(text).cut(starts[whole], (ends - starts)[whole]).str.contains(SURELY_RIGHT)
    return Masked(_blanked(codes, starts, ends), starts, ends, not (whole.all() and right.all()))


def ended_for_now(text: bytes) -> bytes:
    """The same, but that the text or the CDATA section with which it starts comes to an end.

    >>> ended_for_now(b"a&lt;b&l"), ended_for_now(b"a<![CDATA[b]]")
    (b'a&lt;b<!---->&l', b'a<![CDATA[b]]><![CDATA[]]')
    """
    found = UNENDED.match(text)
    assert found
    end = found.end()
    end -= 2 if text.endswith(b"]]", 0, end) else text.endswith(b"]", 0, end)
    seam = CDATA_END + CDATA_START if found["cdata"] else "<!---->"
    return text[:end] + seam.encode() + text[end:] if end else text


def _ends(codes: Bytes, starts: Numbers) -> Numbers:
    closers = np.flatnonzero(codes == ord(">"))
    before = codes[closers - 1]
    second, third = codes[starts + 1], codes.take(starts + 2, mode="clip")
    ends = np.empty_like(starts)
    for alike, opener, closer in (
        (second == ord("!"), "<!--", "-->"),
        (third == ord("["), CDATA_START, CDATA_END),
        (second == ord("?"), "<?", "?>"),
    ):
        own = closers[before == ord(closer[-2])]
        own = np.append(own[codes[own + 1 - len(closer)] == ord(closer[0])] + 1, len(codes) + 1)
        earliest = starts[alike] + len(opener) + len(closer)
        ends[alike] = own.take(own.searchsorted(earliest), mode="clip")
    return ends


def _outermost(starts: Numbers, ends: Numbers) -> tuple[Numbers, Numbers]:
    """A comment may hold what looks like the start of another."""
    if (starts[1:] >= ends[:-1]).all():
        return starts, ends
    following, kept = starts.searchsorted(ends).tolist(), [0]
    while following[kept[-1]] < len(starts):
        kept.append(following[kept[-1]])
    return starts[kept], ends[kept]


def _blanked(codes: Bytes, starts: Numbers, ends: Numbers) -> bytes:
    cdata = (codes.take(starts + 2, mode="clip") == ord("[")) & (codes[starts + 1] == ord("!"))
    cdata &= ends <= len(codes)
    ends = ends.clip(max=len(codes))
    inner = starts + len(CDATA_START) * cdata, np.where(cdata, ends - len(CDATA_END), starts)
    lengths = np.diff(np.stack([starts, *inner, ends], 1).ravel(), prepend=0, append=len(codes))
    plain, blank, literal = 1, 0, 2
    parts = np.tile(np.array([plain, blank, literal, blank], np.uint8), len(starts) + 1)
    kinds = parts[: len(lengths)].repeat(lengths)
    shown: Bytes = codes * (kinds != blank)
    for stand_in, mark in STAND_INS.items() if cdata.any() else ():
        shown[(shown == ord(mark)) & (kinds == literal)] = ord(stand_in)
    return shown.tobytes()
