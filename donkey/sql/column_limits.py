"""Converting values for a table's column, and refusing those that it would round or cut."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from donkey.core.batch import Fault
from donkey.core.errors import quote_value
from donkey.core.schema import Column, Spelling, drop_name
from donkey.sql.dialects.sqlite import FLOAT_DIGITS
from donkey.sql.stored import StoredColumn
from donkey.types import Conversion, Converted
from donkey.types.text import as_text

NANOSECOND_DIGITS = 9
SPELT_NUMBER = pl.Decimal(38, 18)


class ColumnConversion:
    """From a source's column to the form that `encode` returns for the stored one."""

    def __init__(
        self, source: Column, stored: StoredColumn, encode: Callable[[pl.Series], pl.Series]
    ) -> None:
        stored = StoredColumn(None, stored.declared) if source.verbatim else stored
        self.source, self._stored, self._encode = source, stored, encode
        self._as_array = stored.array and source.dtype in (pl.List, pl.Array)
        target, otherwise = stored.column or source, stored.otherwise
        if otherwise and source.dtype.base_type() == otherwise.dtype.base_type():
            # A typed instant is no clock time, nor the reverse, where the column holds both.
            target, otherwise = source, None
        self._respelt = stored.numeric and source.dtype == pl.String and _is_spelt(source.spelling)
        if self._respelt:
            target = Column(source.name, SPELT_NUMBER)
        self._widened = source.dtype == pl.Float32 and target.dtype == pl.Float64
        self._first = Conversion(
            source, replace(source if self._as_array else target, name=source.name)
        )
        self._second = otherwise and Conversion(source, replace(otherwise, name=source.name))

    def __call__(self, given: pl.Series) -> Converted:
        name, given = given.name, drop_name(given)
        values, faults = self._first(given)
        values = drop_name(values)
        if self._widened:
            # A short float that shows as 1.1 arrives as 1.1, and not as 1.100000023841858.
            values = given.cast(pl.String).cast(pl.Float64)
        elif self._as_array:
            array = _format_array(pl.col("_"), values.dtype)
            values = values.to_frame("_").select(array).to_series()
        elif self._respelt:
            values = as_text(values).str.replace(r"\.?0*$", "")
        for changed, reason in self._find_changes(values):
            found = changed.arg_true()
            for at, value in zip(found, given.gather(found), strict=True):
                faults.setdefault(at, Fault(f"{quote_value(value)} {reason}", name))
        values = self._encode(values)
        if faults and self._second:
            places = list(faults)
            others, still = self._second(given.gather(places))
            values = values.scatter(places, self._encode(drop_name(others)))
            faults = {places[at]: faults[places[at]] for at in still}
        if faults and self._stored.verbatim and given.dtype == pl.String:
            whole = given.str.contains(self._stored.verbatim).fill_null(False)
            values = given.zip_with(whole, values)
            faults = {at: fault for at, fault in faults.items() if not whole[at]}
        return Converted(values.alias(name), faults)

    def _find_changes(self, values: pl.Series) -> Iterator[tuple[pl.Series, str]]:
        """The values that the database would change, and why."""
        stored = self._stored
        declared = f"the table's {stored.declared}"
        if stored.most_characters is not None:
            yield values.str.len_chars() > stored.most_characters, f"is too long for {declared}"
        if stored.most_bytes is not None:
            yield values.str.len_bytes() > stored.most_bytes, f"is too long for {declared}"
        if stored.exact_bytes is not None:
            yield values.bin.size() != stored.exact_bytes, f"is not as long as {declared}"
        if stored.spaces_cut_past is not None:
            cut = values.str.ends_with(" ") & (values.str.len_bytes() > stored.spaces_cut_past)
            yield cut, f"would lose the spaces at its end in {declared}"
        if stored.bounds:
            yield ~values.is_between(*stored.bounds), f"is out of the range of {declared}"
        if stored.second_digits is not None:
            step = 10 ** (NANOSECOND_DIGITS - stored.second_digits)
            yield (
                values.dt.nanosecond() % step != 0,
                f"has more digits of a second than {declared} holds",
            )
        if stored.scale is not None:
            yield _has_more_places(values, stored.scale), f"would be rounded in {declared}"
        if stored.float_digits:
            yield _exceeds_float_digits(as_text(values)), f"would lose digits in {declared}"
        for pattern, reason in stored.refused.items():
            yield as_text(values).str.contains(pattern), f"{reason} in {declared}"


def _is_spelt(spelling: Spelling) -> bool:
    return bool(spelling.decimal != "." or spelling.thousands or spelling.format)


def _has_more_places(numbers: pl.Series, scale: int) -> pl.Series:
    """Whether a number, as text, has a digit other than 0 past so many decimal places."""
    parts = numbers.str.extract_groups(r"(\d*)\.?(\d*?)0*(?:[eE]([+-]?\d+))?\s*$")
    whole, fraction, exponent = parts.struct.unnest()
    digits = whole + fraction
    zeros = digits.str.len_bytes() - digits.str.strip_chars_end("0").str.len_bytes()
    places = fraction.str.len_bytes().cast(pl.Int64) - zeros
    places -= exponent.cast(pl.Int64, strict=False).fill_null(0)
    return (places > scale) & digits.str.contains("[1-9]")


def _exceeds_float_digits(numbers: pl.Series) -> pl.Series:
    digits = numbers.str.replace_all(r"[eE].*|\D", "").str.strip_chars("0").str.len_bytes()
    return (digits > FLOAT_DIGITS) & numbers.cast(pl.Int64, strict=False).is_null()


def _format_array(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A list as PostgreSQL spells an array."""
    if isinstance(dtype, pl.Array):
        return _format_array(values.arr.to_list(), pl.List(dtype.inner))
    if isinstance(dtype, pl.List):
        elements = _format_array(pl.element(), pl.Series(dtype=dtype.inner).dtype).fill_null("NULL")
        return "{" + values.list.eval(elements).list.join(",") + "}"
    text = values.map_batches(as_text, pl.String, is_elementwise=True)
    return '"' + text.str.replace_many(["\\", '"'], ["\\\\", '\\"']) + '"'
