"""Sorts the values in a block of JSON lines by their paths, and finds the lines that are not JSON.

>>> from donkey.core.views import Cutter
>>> data = b'{"a":1.10}\\n{"a":01}\\n{"b":[], "a": 2}'
>>> lines, broken = scanned(data)
>>> lines.fields["a"].json(Cutter(data)).to_list(), broken
(['1.10', '2'], [1])
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from donkey.core.views import Integers
from donkey.formats.json.alike import alike
from donkey.formats.json.scalars import check_scalars
from donkey.formats.json.text import NEWLINE, SPACE, Broken, Text, refuse
from donkey.formats.json.tokens import ARRAY, NOTHING, OBJECT, Tokens
from donkey.formats.json.values import Values
from donkey.types.json_values import MOST_COLUMNS, MOST_FIELDS

Paths = Sequence[Sequence[object]]


def scanned(
    data: bytes, *, finite: bool = True, paths: Paths | None = None
) -> tuple[Values, list[int]]:
    """A value for each line, and the lines that are broken. Those and blank ones hold `NOTHING`.

    Unless `finite`, NaN and Infinity are numbers. Given `paths`, the fields beside them are checked
    but may be left out, and those on them are found among any number of keys.
    """
    broken: list[int] = []
    while True:
        try:
            return _lines(Text(data), finite, paths), sorted(broken)
        except Broken as found:
            raw = np.frombuffer(data, np.uint8).copy()
            borders = np.concatenate(([-1], np.flatnonzero(raw == NEWLINE), [len(raw)]))
            bad = np.unique(np.searchsorted(borders, found.places) - 1).tolist()
        assert set(bad) - set(broken), "a blank line is never broken"
        for line in bad:
            raw[borders[line] + 1 : borders[line + 1]] = SPACE
        data = raw.tobytes()
        broken += bad


def _lines(text: Text, finite: bool, paths: Paths | None) -> Values:
    # What the short way takes for a misspelt scalar may only have spaces around it.
    with suppress(Broken):
        if table := alike(text):
            check_scalars(text, table[1], finite=finite)
            return table[0]
    lines, columns = _Walk(text, paths).lines()
    check_scalars(text, columns, finite=finite)
    return lines


class _Walk:
    """The way through lines of any shape."""

    def __init__(self, text: Text, paths: Paths | None) -> None:
        self._levels = Tokens(text).levels
        self._text, self._paths = text, paths
        self._columns: list[Values] = []
        self._keys_twice: list[Integers] = [np.zeros(0, np.int32)]

    def lines(self) -> tuple[Values, list[Values]]:
        """The lines' values, and those at every path."""
        lines = self._values(0, np.arange(len(self._levels[0].kinds)))
        refuse(np.concatenate(self._keys_twice))
        return lines, self._columns

    def _values(self, depth: int, gaps: Integers, owners: Integers | None = None) -> Values:
        values = self._at(depth, gaps)
        values.owners = owners
        self._columns.append(values)
        if values.seen & OBJECT:
            opens, closes = self._insides(depth, gaps[values.where(OBJECT)])
            for name, members, having in self._fields(depth + 1, opens, (closes - opens) // 2):
                inner = self._values(depth + 1, members, having)
                if name is None:
                    values.crowded = True
                else:
                    values.fields[name] = inner
        if values.seen & ARRAY:
            opens, closes = self._insides(depth, gaps[values.where(ARRAY)])
            values.lengths = (closes - opens) * (self._levels[depth + 1].kinds[opens] != NOTHING)
            values.items = self._values(depth + 1, _runs(opens, values.lengths, 1))
        return values

    def _insides(self, depth: int, gaps: Integers) -> tuple[Integers, Integers]:
        """From containers' gaps to the runs of gaps within them, one level down."""
        below, numbers = self._levels[depth + 1], self._containers[depth].take(gaps)
        return below.opens.take(numbers), below.closes.take(numbers)

    @cached_property
    def _containers(self) -> list[Integers]:
        """For each gap that holds a container, which of its level's it is."""
        flags = (level.kinds & (ARRAY | OBJECT) != 0 for level in self._levels[:-1])
        return [np.cumsum(each, dtype=np.int32) - 1 for each in flags]

    def _fields(
        self, depth: int, opens: Integers, counts: Integers
    ) -> Iterator[tuple[str | None, Integers, Integers | None]]:
        """Each key, the gaps of its values, and its owners. Those left out come as one."""
        most = 1 + (MOST_COLUMNS if depth == 1 else MOST_FIELDS)
        if not (count := int(counts.max())):
            return
        same_counts = counts.min() == count
        if same_counts:
            gaps = (opens[:, None] + np.arange(0, 2 * count, 2)).ravel()
        else:
            gaps = _runs(opens, counts, 2)
        keys = self._at(depth, gaps).column(self._text.cutter, pl.String)
        if same_counts and count <= most and _repeat(keys, count):
            for at, name in enumerate(keys.head(count)):
                yield name, opens + (2 * at + 1), None
            return
        codes = keys.cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy()
        codes = codes.astype(np.min_scalar_type(codes.max()))  # NumPy sorts small ones by radix.
        order = np.argsort(codes, kind="stable")
        codes, gaps = codes.take(order), gaps.take(order)
        owners = np.arange(len(opens), dtype=np.int32).repeat(counts).take(order)
        same_key = codes[1:] == codes[:-1]
        twice = gaps[1:][same_key & (owners[1:] == owners[:-1])]
        self._keys_twice.append(self._levels[depth].starts[twice])
        borders = np.concatenate(([0], np.flatnonzero(~same_key) + 1, [len(gaps)]))
        firsts = order[borders[:-1]]
        names, ranked = keys.gather(firsts), np.argsort(firsts)[:most]
        if self._paths is not None:
            turns = (path[depth - 1] for path in self._paths if len(path) >= depth)
            wanted = [turn for turn in turns if isinstance(turn, str)]
            ranked = names.is_in(wanted).arg_true().to_numpy()
        elif depth > 1 and len(names) > MOST_FIELDS:
            ranked = ranked[:0]  # A map stays JSON, so its members only need checking.
        left = np.ones(len(gaps), np.bool_)
        for name, key in zip(names.gather(ranked), ranked, strict=True):
            run = slice(borders[key], borders[key + 1])
            left[run] = False
            yield name, gaps[run] + 1, owners[run] if len(gaps[run]) < len(opens) else None
        if left.any():
            yield None, gaps[left] + 1, None

    def _at(self, depth: int, gaps: Integers) -> Values:
        level = self._levels[depth]
        return Values.of(level.starts.take(gaps), level.sizes.take(gaps), level.kinds.take(gaps))


def _repeat(keys: pl.Series, count: int) -> bool:
    """Whether so many different keys come again and again."""
    again = keys.slice(count) == keys.slice(0, len(keys) - count)
    return again.all() and keys.head(count).n_unique() == count


def _runs(starts: Integers, counts: Integers, step: int) -> Integers:
    """So many places from each start."""
    before = np.cumsum(counts) - counts
    runs: Integers = (starts - step * before).repeat(counts) + np.arange(
        0, step * counts.sum(), step
    )
    return runs
