"""Any JSON as Python values, with numbers as they were spelt, and those values as columns.

>>> values, errors = parse_texts(pl.Series(['{"a": 1.10}', '{"a": 01}', '{"b": [], "a": 2}']))
>>> values.fields["a"].column(None).to_list(), list(errors)
(['1.10', None, '2'], [1])
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from enum import Enum, Flag, auto
from functools import cached_property, reduce
from itertools import chain
from operator import or_
from typing import Any

import msgspec
import polars as pl

from donkey.core.schema import drop_name
from donkey.formats.lines import split_lines
from donkey.types.json_values import MOST_DEPTH, BadJson, is_too_deep, parse_json
from donkey.types.lists import build_lists, place_values
from donkey.types.names import fields_of

STRING_OR_NOT_FINITE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(?<![-+.\w])(NaN|-?Infinity)')
NEGATIVE_ZERO = r"-0(?:[\s,\]}]|$)"
"""As an integer, it would lose its sign."""
SPELT_ONE_WAY = (pl.String, pl.Int64, pl.Boolean)
"""A value of these types tells how it stood in its JSON, but for that zero."""
ESCAPED_COLON = r"\\u003[aA]"

_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
_encoder = msgspec.json.Encoder()


class NotFinite(Enum):
    """JSON has no such numbers, but Python writes them. In JSON text they become strings."""

    NAN = "NaN"
    INFINITY = "Infinity"
    NEGATIVE_INFINITY = "-Infinity"


class Kind(Flag):
    NONE = 0
    BOOLEAN = auto()
    NUMBER = auto()
    STRING = auto()
    ARRAY = auto()
    OBJECT = auto()
    NESTED = ARRAY | OBJECT


KINDS = {
    type(None): Kind.NONE,
    bool: Kind.BOOLEAN,
    int: Kind.NUMBER,
    msgspec.Raw: Kind.NUMBER,
    NotFinite: Kind.NUMBER,
    str: Kind.STRING,
    list: Kind.ARRAY,
    dict: Kind.OBJECT,
}


class Values:
    """What stands at one path in each of `length` rows. A row that lacks the path is left out."""

    def __init__(self, by_row: dict[int, Any], length: int) -> None:
        self.by_row = by_row
        self.length = length

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Values":
        """One for each row."""
        by_row = dict(enumerate(values))
        return cls(by_row, len(by_row))

    @cached_property
    def types(self) -> set[type]:
        return set(map(type, self.by_row.values()))

    @cached_property
    def kinds(self) -> Kind:
        return reduce(or_, (KINDS[each] for each in self.types), Kind.NONE)

    @cached_property
    def fields(self) -> "dict[str, Values]":
        """The members of the objects, in the order first seen."""
        members: defaultdict[str, dict[int, Any]] = defaultdict(dict)
        for row, value in self.only(Kind.OBJECT).by_row.items():
            for key, member in value.items():
                members[key][row] = member
        return {key: Values(by_row, self.length) for key, by_row in members.items()}

    @cached_property
    def items(self) -> "Values":
        """The elements of the arrays, each as a row."""
        return Values.of(chain.from_iterable(self.only(Kind.ARRAY).by_row.values()))

    def only(self, kinds: Kind) -> "Values":
        wanted = {each for each in self.types if KINDS[each] & kinds}
        if wanted == self.types:
            return self
        pairs = self.by_row.items() if wanted else ()
        return Values({row: value for row, value in pairs if type(value) in wanted}, self.length)

    def rows(self) -> pl.Series:
        return pl.Series(list(self.by_row), dtype=pl.UInt32)

    def json(self) -> pl.Series:
        """The compact JSON of each value, without gaps for the rows that have none."""
        texts = split_lines(_encoder.encode_lines(self.by_row.values()))
        return texts.replace("null", None) if type(None) in self.types else texts

    @cached_property
    def numbers(self) -> pl.Series:
        """As `json`, where the values are numbers."""
        return self.json().str.strip_chars('"') if NotFinite in self.types else self.json()

    def column(self, dtype: Any) -> pl.Series:
        """A value for each row, in a type that holds them all, or with None as JSON."""
        if not self.kinds:
            return nulls(dtype or pl.String, self.length)
        if isinstance(dtype, pl.Struct):
            return self._build_structs(dtype)
        if dtype is None:
            cells = self.json()
        elif isinstance(dtype, pl.List):
            lengths = [None if array is None else len(array) for array in self.by_row.values()]
            cells = build_lists(self.items.column(dtype.inner), pl.Series(lengths, dtype=pl.UInt32))
        elif dtype.is_float() or dtype.is_decimal() or msgspec.Raw in self.types:
            cells = self.numbers.cast(dtype)
        else:
            cells = pl.Series(list(self.by_row.values()), dtype=dtype)
        return cells if len(cells) == self.length else place_values(cells, self.rows(), self.length)

    def _build_structs(self, dtype: pl.Struct) -> pl.Series:
        absent = Values({}, self.length)
        members = {
            key: self.fields.get(key, absent).column(inner)
            for key, inner in fields_of(dtype).items()
        }
        structs = pl.DataFrame(members).to_struct()
        objects = self.only(Kind.OBJECT)
        if len(objects.by_row) == self.length:
            return structs
        return place_values(structs.gather(objects.rows()), objects.rows(), self.length)


def nulls(dtype: Any, count: int) -> pl.Series:
    return pl.Series(dtype=dtype).clear(count)


def parse_texts(texts: pl.Series, *, finite: bool = True) -> tuple[Values, dict[int, BadJson]]:
    """The value of each text that is not empty or null, and why the others have none.

    Unless `finite`, NaN and Infinity are numbers. msgspec parses, and Python's own parser, which is
    slower and words the errors, judges what msgspec refuses or may have got wrong.
    """
    texts = drop_name(texts).fill_null("")
    each, values = texts.to_list(), {}
    doubtful = set(texts.str.contains(f"{NEGATIVE_ZERO}|{ESCAPED_COLON}").arg_true())
    for row, text in enumerate(each):
        try:
            values[row] = _decode(text)
        except (msgspec.DecodeError, RecursionError):
            values[row] = None
            doubtful.add(row)
    long = (texts.str.len_bytes() > 2 * MOST_DEPTH).arg_true()
    for row in long.filter(texts.gather(long).str.count_matches(r"[\[{]") > MOST_DEPTH):
        if is_too_deep(values[row]):
            values[row] = None
            doubtful.add(row)
    # Of a key that is given twice msgspec keeps one, and so a colon is lost.
    sure = [row for row in values if row not in doubtful]
    colons = "".join([each[row] for row in sure]).count(":")
    if _count_colons([values[row] for row in sure]) != colons:
        doubtful.update(row for row in sure if _count_colons(values[row]) != each[row].count(":"))
    errors = {}
    for row in sorted(doubtful):
        try:
            if each[row]:
                values[row] = _parse_slowly(each[row], finite)
                continue
        except BadJson as error:
            errors[row] = error
        del values[row]
    return Values(values, len(each)), errors


def is_same_json(one: Any, other: Any) -> bool:
    """Unlike `==`, it tells `1` from `true`."""
    return _encoder.encode(one) == _encoder.encode(other)


def _count_colons(value: Any) -> int:
    return _encoder.encode(value).count(b":")


def _parse_slowly(text: str, finite: bool) -> Any:
    # A zero stands in for each number that is not finite, and leaves all else in its place.
    parse_json(text if finite else STRING_OR_NOT_FINITE.sub(_as_zero, text))
    return json.loads(
        text, parse_int=msgspec.Raw, parse_float=msgspec.Raw, parse_constant=NotFinite
    )


def _as_zero(found: re.Match[str]) -> str:
    return "0".ljust(len(found[1])) if found[1] else found[0]
