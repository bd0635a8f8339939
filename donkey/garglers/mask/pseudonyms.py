"""Made-up values that depend only on a secret and the text of the real value.

Users commit the results, so they must never change: a test pins them.
"""

from functools import cache
from hashlib import blake2b, shake_256
from itertools import product
from math import isqrt

import numpy as np
import polars as pl
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.uint64]

DIGEST_BYTES = 64
HASH_LENGTH = 16
DOMAIN = "@example.com"
SHORTEST_MAILBOX = 8
LETTERS_AND_DIGITS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz0123456789", np.uint8)

ROUNDS = 8
MOST_TABULATED = 100_000
# A number is replaced by one between the same two borders, so it fits any type that held it.
BORDERS = sorted({*(10**digits for digits in range(1, 20)), 2**31, 2**32, 2**63, 2**64})
FIRST_HASH_BORDER = 10**9

# Outside ASCII, each of these stands for a character of its class.
CLASSES = {r"\p{Lu}": "A", r"\p{N}": "0", r"\p{L}\p{M}\p{So}\p{Co}\p{Cn}": "a"}


class Pseudonyms:
    """Each method takes texts, none of them null or empty."""

    def __init__(self, secret: str) -> None:
        self._key = blake2b(secret.encode(errors="surrogateescape")).digest()
        self._round_tables: dict[str, Numbers] = {}

    def make_hashes(self, texts: pl.Series) -> pl.Series:
        return _spell(self._hash(texts, "hash", HASH_LENGTH))

    def make_emails(self, texts: pl.Series) -> pl.Series:
        """Of 20 characters, or more where the real one has more."""
        room = texts.str.len_chars().cast(pl.Int64) - len(DOMAIN)
        mailboxes = _spell(self._hash(texts, "email", HASH_LENGTH))
        return mailboxes.str.head(room.clip(SHORTEST_MAILBOX)) + DOMAIN

    def make_names(self, texts: pl.Series) -> pl.Series:
        """One word for one word, and otherwise two."""
        starts, ends = _half_names()
        picks = self._hash(texts, "name", HASH_LENGTH).view("<u4").T
        first, last = (
            starts.gather(start % len(starts)) + ends.gather(end % len(ends))
            for start, end in (picks[:2], picks[2:])
        )
        return (first + " " + last).zip_with(texts.str.contains(r"\S\s+\S"), first)

    def make_uuids(self, texts: pl.Series) -> pl.Series:
        digests = self._hash(texts.str.to_lowercase(), "uuid", 16).copy()
        digests[:, 6] = digests[:, 6] & 0x0F | 0x40
        digests[:, 8] = digests[:, 8] & 0x3F | 0x80
        return pl.Series(list(map(bytes, digests)), dtype=pl.Binary)

    def make_shapes(self, texts: pl.Series) -> pl.Series:
        """Letters for letters, in the same case, and digits for digits. All else stays."""
        shapes = texts
        if texts.str.len_bytes().sum() != texts.str.len_chars().sum():
            for characters, stand_in in CLASSES.items():
                shapes = shapes.str.replace_all(f"[{characters}&&[^[:ascii:]]]", stand_in)
        lengths = shapes.str.len_bytes().to_numpy().astype(np.int64) + 1
        # No UTF-8 holds the byte 0xff, so it can end each text.
        old = np.frombuffer(b"\xff".join([*shapes.cast(pl.Binary).to_list(), b""]), np.uint8)
        noise = self._stretch(self._hash(texts, "shape", DIGEST_BYTES), lengths)
        lowest, count = (table[old] for table in _character_ranges())
        # A number that has no zero in front gets none.
        starts = lengths.cumsum() - lengths
        leading = starts[(count[starts] == 10) & (old[starts] != ord("0"))]
        lowest[leading], count[leading] = ord("1"), 9
        new = (lowest + noise % count).tobytes().split(b"\xff")[:-1]
        return pl.Series(new, dtype=pl.Binary).cast(pl.String)

    def permute(self, numbers: Numbers, largest: int | None, *, keep_digits: bool) -> Numbers:
        """No two numbers get the same result. `largest` is what a narrow column can hold."""
        signed_and_unsigned = [largest + 1, 2 * (largest + 1)] if largest else []
        borders = sorted({*BORDERS, *signed_and_unsigned})
        first = 0 if keep_digits else min(FIRST_HASH_BORDER, (largest or 2**64) + 1)
        borders = [0, *(border for border in borders if border >= first)]
        ranges = np.searchsorted(np.array(borders[:-1], np.uint64), numbers, "right") - 1
        permuted = np.empty_like(numbers)
        for at in np.unique(ranges):
            low, among = borders[at], ranges == at
            permuted[among] = self._encipher(numbers[among] - low, low, borders[at + 1]) + low
        return permuted

    def _encipher(self, numbers: Numbers, low: int, high: int) -> Numbers:
        """A Feistel network on the keyed hash. A result past the range goes through it again."""
        side = isqrt(high - low - 1) + 1
        left, right = np.divmod(numbers, side)
        for turn in range(ROUNDS):
            left, right = right, (left + self._round_value(right, turn, low, side)) % side
        results: Numbers = left * side + right
        if (past := results >= high - low).any():
            results[past] = self._encipher(results[past], low, high)
        return results

    def _round_value(self, halves: Numbers, turn: int, low: int, side: int) -> Numbers:
        def hash_halves(some: Numbers) -> Numbers:
            texts = name + pl.Series(some).cast(pl.String)
            words: Numbers = self._hash(texts, "number", 8 * ROUNDS).view("<u8") % side
            return words

        name = f"{low} {side} "
        if side > MOST_TABULATED:
            distinct, at = np.unique(halves, return_inverse=True)
            return hash_halves(distinct)[:, turn].take(at)
        if name not in self._round_tables:
            self._round_tables[name] = hash_halves(np.arange(side, dtype=np.uint64))
        return self._round_tables[name][:, turn].take(halves.astype(np.intp))

    def _hash(self, texts: pl.Series, purpose: str, size: int) -> Bytes:
        """A row of bytes for each text: BLAKE2b in its keyed mode, which is a MAC as HMAC is."""
        fresh = blake2b(key=self._key, person=purpose.encode(), digest_size=size).copy
        digests = bytearray()
        for text in texts.cast(pl.Binary).to_list():
            state = fresh()
            state.update(text)
            digests += state.digest()
        return np.frombuffer(digests, np.uint8).reshape(-1, size)

    def _stretch(self, digests: Bytes, lengths: NDArray[np.int64]) -> Bytes:
        """So many bytes of each digest, one after another."""
        is_long = lengths > DIGEST_BYTES
        of_long = np.repeat(is_long, lengths)
        noise = np.empty(len(of_long), np.uint8)
        noise[~of_long] = digests[np.arange(DIGEST_BYTES) < (lengths * ~is_long)[:, None]]
        long = zip(digests[is_long], lengths[is_long].tolist(), strict=True)
        noise[of_long] = np.frombuffer(b"".join(shake_256(d).digest(n) for d, n in long), np.uint8)
        return noise


def _spell(digests: Bytes) -> pl.Series:
    characters = LETTERS_AND_DIGITS[digests % len(LETTERS_AND_DIGITS)]
    return pl.Series(characters.view(f"S{digests.shape[1]}").ravel()).cast(pl.String)


@cache
def _half_names() -> tuple[pl.Series, pl.Series]:
    syllables = list(map("".join, product("bdfghjklmnprstvz", "aeiou")))
    pairs = list(map("".join, product(syllables, repeat=2)))
    ends = [pair + last for pair in pairs for last in ("", "l", "n", "r", "s")]
    return pl.Series([pair.capitalize() for pair in pairs]), pl.Series(ends)


@cache
def _character_ranges() -> tuple[Bytes, Bytes]:
    """For each byte, the lowest of those that may replace it, and how many they are."""
    lowest, count = np.arange(256).astype(np.uint8), np.ones(256, np.uint8)
    for first, last in (b"az", b"AZ", b"09"):
        lowest[first : last + 1], count[first : last + 1] = first, last - first + 1
    return lowest, count
