"""Merges the shapes of nested records into a Schema that holds every one of them exactly.

>>> records = Shape()
>>> records.add_record({"id": Number("1"), "tags": ["a"], "note": "x"})
>>> records.add_record({"id": Number("2.5"), "note": {"by": "me"}})
>>> [(c.name, "json" if c.json else c.dtype) for c in records.schema()]
[('id', Float64), ('tags', List(String)), ('note', 'json')]
>>> records.schema().notes[SOMETIMES_ABSENT]
frozenset({'tags'})
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import polars as pl

from donkey.core.errors import DataError
from donkey.core.json_values import Number
from donkey.core.schema import SOMETIMES_ABSENT, Column, Schema, is_pattern
from donkey.core.types import MOST_DIGITS

MOST_COLUMNS = 10_000
MOST_FIELDS = 1_000
"""An inner object with more keys than this is a map from data to data, and stays JSON."""
DOUBLE_DIGITS = 15
LONG_DIGITS = 18
LONGEST_EXPONENT = 5
NOT_FINITE = ("NaN", "Infinity", "-Infinity")
"""JSON has no such numbers, but Python and others write them."""


@dataclass
class Digits:
    """What a type needs if it is to hold all the numbers seen."""

    whole: int = 1
    scale: int = 0
    exponent: bool = False
    fits_long: bool = True
    fits_double: bool = True
    finite: bool = True

    def add(self, number: str) -> None:
        if number in NOT_FINITE:
            self.finite = self.fits_long = False
            return
        mantissa, _, exponent = number.lstrip("-").lower().partition("e")
        whole, _, fraction = mantissa.partition(".")
        self.whole = max(self.whole, len(whole))
        self.scale = max(self.scale, len(fraction))
        if exponent:
            self.exponent = True
        if exponent or fraction:
            self.fits_long = False
        elif self.fits_long and len(whole) > LONG_DIGITS:
            self.fits_long = len(whole) == LONG_DIGITS + 1 and -(2**63) <= int(number) < 2**63
        if self.fits_double and (exponent or len(whole) + len(fraction) > DOUBLE_DIGITS):
            self.fits_double = len(exponent) <= LONGEST_EXPONENT and (
                Decimal(repr(float(number))) == Decimal(number)
            )

    @property
    def plain(self) -> bool:
        """Whether any JSON parser would take them."""
        return self.finite and self.whole <= LONG_DIGITS + self.fits_long

    def dtype(self) -> pl.DataType | None:
        if self.fits_long:
            return pl.Int64()
        fractional = self.scale or self.exponent or not self.finite
        if self.fits_double and fractional:
            return pl.Float64()
        if self.finite and not self.exponent and self.whole + self.scale <= MOST_DIGITS:
            return pl.Decimal(MOST_DIGITS, self.scale)
        return None


@dataclass
class Shape:
    """All that has stood in one place: None, `str`, `bool`, `Number`, `list` or `dict`."""

    text: bool = False
    boolean: bool = False
    digits: Digits | None = None
    item: "Shape | None" = None
    fields: "dict[str, Shape] | None" = None
    """In the order first seen."""
    absent: set[str] = field(default_factory=set)
    """The fields that some objects leave out."""
    order: list[str] = field(default_factory=list)
    """The fields, in the order in which the latest objects had them."""
    crowded: bool = False

    def add_record(self, record: Mapping[str, Any]) -> None:
        """Take in a whole record, nested no more than `MOST_DEPTH` deep."""
        if not self._add_fields(record, MOST_COLUMNS):
            raise DataError(f"the records have more than {MOST_COLUMNS:,} different keys")

    def add(self, value: Any) -> None:
        kind = type(value)
        if kind is str:
            self.text = True
        elif kind is Number:
            self.digits = self.digits or Digits()
            self.digits.add(value)
        elif kind is bool:
            self.boolean = True
        elif kind is list:
            self.item = self.item or Shape()
            for item in value:
                self.item.add(item)
        elif kind is dict and not self.crowded and not self._add_fields(value, MOST_FIELDS):
            self.crowded, self.fields, self.order = True, {}, []

    @property
    def scalar(self) -> bool:
        return self.item is None and self.fields is None

    def dtype(self) -> pl.DataType | None:
        """The one type that holds every value, if there is one."""
        kinds = (self.text, self.boolean, self.digits, self.item, self.fields is not None)
        if sum(map(bool, kinds)) > 1:
            return None
        if self.fields is not None:
            if any(map(is_pattern, self.fields)):  # Polars can't pick out such a field.
                return None
            inner = {name: shape.dtype() for name, shape in self.fields.items()}
            typed = {name: dtype for name, dtype in inner.items() if dtype is not None}
            return pl.Struct(typed) if typed and len(typed) == len(inner) else None
        if self.item:
            item = self.item.dtype()
            return None if item is None else pl.List(item)
        if self.digits:
            return self.digits.dtype()
        return pl.Boolean() if self.boolean else pl.String()

    def schema(self) -> Schema:
        """The records' columns. One that no type holds is `json`; text is untyped."""
        fields = self.fields or {}
        dtypes = {name: shape.dtype() for name, shape in fields.items()}
        columns = (
            Column(name, json=True, mixed=fields[name].scalar)
            if dtype is None
            else Column(name, dtype, untyped=dtype == pl.String)
            for name, dtype in dtypes.items()
        )
        return Schema(columns, {SOMETIMES_ABSENT: frozenset(self.absent)})

    def _add_fields(self, members: Mapping[str, Any], most: int) -> bool:
        first = self.fields is None
        fields = self.fields = self.fields or {}
        for name, value in members.items():
            if name not in fields:
                if len(fields) == most:
                    return False
                fields[name] = Shape()
                self.order.append(name)
                if not first:
                    self.absent.add(name)
            fields[name].add(value)
        if len(members) > 1 and self.order != list(members):
            theirs = iter(members)
            self.order = [next(theirs) if name in members else name for name in self.order]
        if len(self.absent) < len(fields) > len(members):
            self.absent.update(fields.keys() - members.keys())
        return True
