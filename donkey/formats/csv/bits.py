"""Sets of positions in a block of bytes, 64 to a word, so that NumPy handles 64 bytes a step."""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Bits = NDArray[np.uint64]
Offsets = NDArray[np.signedinteger]

WORD = np.dtype("<u8")
ONE = np.uint64(1)
CACHED_BYTES = 1 << 18


def find(data: Bytes, *values: int) -> list[Bits]:
    """Where each value stands. A set has room for one position past the end."""
    sets = [np.zeros(len(data) // 64 + 1, WORD) for _ in values]
    for start in range(0, len(data), CACHED_BYTES):
        part = data[start : start + CACHED_BYTES]
        for bits, value in zip(sets, values, strict=True):
            packed = np.packbits(part == value, bitorder="little")
            bits.view(np.uint8)[start // 8 : start // 8 + len(packed)] = packed
    return sets


def after(bits: Bits) -> Bits:
    """The position that follows each."""
    moved = bits << ONE
    moved[1:] |= bits[:-1] >> 63
    return moved


def before(bits: Bits) -> Bits:
    """The position that precedes each."""
    moved = bits >> ONE
    moved[:-1] |= bits[1:] << 63
    return moved


def between(bits: Bits) -> Bits:
    """From the first position up to the second, from the third up to the fourth, and so on."""
    inside, moved = bits.copy(), np.empty_like(bits)
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= np.left_shift(inside, shift, out=moved)
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
    return inside


def add(bits: Bits, position: int) -> None:
    bits[position // 64] |= np.uint64(1 << position % 64)


def count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum())


def positions(bits: Bits, dtype: type[np.signedinteger] = np.int64) -> Offsets:
    octets = bits.view(np.uint8)
    used = np.flatnonzero(octets != 0)
    within = np.flatnonzero(np.unpackbits(octets[used], bitorder="little").view(np.bool_))
    offsets: Offsets = used[within >> 3] << 3 | within & 7
    return offsets.astype(dtype, copy=False)


def count_before(bits: Bits, offsets: Offsets) -> Offsets:
    """How many of the positions lie before each offset."""
    words = offsets >> 6
    counts: Offsets = np.cumsum(np.bitwise_count(bits), dtype=np.int64)[words]
    counts -= np.bitwise_count(bits[words] >> (offsets & 63).astype(np.uint64))
    return counts


def without(data: Bytes, bits: Bits) -> Bytes:
    kept = np.unpackbits((~bits).view(np.uint8), count=len(data), bitorder="little")
    return data[kept.view(np.bool_)]
