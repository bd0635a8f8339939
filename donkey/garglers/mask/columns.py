"""What each mask makes of a column: a value that its type, and its table, can hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import polars as pl

from donkey.core.errors import ColumnError
from donkey.core.schema import Column, Spelling, drop_name
from donkey.garglers.mask.pseudonyms import DOMAIN, HASH_LENGTH, Pseudonyms
from donkey.types import Conversion, Converted
from donkey.types.names import type_name
from donkey.types.number_grammar import CANONICAL_INTEGER
from donkey.types.text import as_text, as_uuid

Kind = Literal["hash", "email", "name", "shape", "year", "null"]

WHOLE_NUMBER = f"^{CANONICAL_INTEGER}$"
UUID = r"^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$"
TIME_OF_DAY = r"[T ]\d\d?:\d\d.*$"
# An unsigned type's upper half is permuted on its own, so results agree with the signed type's.
SMALL_INTEGERS: dict[object, int] = {pl.Int8: 127, pl.UInt8: 127, pl.Int16: 32767, pl.UInt16: 32767}


@dataclass(frozen=True)
class Limits:
    """What the source's table says of a column, and its type does not."""

    length: int | None = None
    largest: int | None = None
    is_padded: bool = False
    """Whether spaces fill its values up, as in `char(5)`."""
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """Where a child spells its parent's key otherwise, as `ANN` for `ann`: the one to mask."""


class ColumnMask:
    def __init__(
        self, source: Column, kind: Kind, limits: Limits, pseudonyms: Pseudonyms, key: str
    ) -> None:
        self.source, self.kind = source, kind
        self._limits, self._pseudonyms = limits, pseudonyms
        if not can_mask(kind, source):
            possible = " or ".join(k for k in ("hash", "year", "null") if can_mask(k, source))
            raise ColumnError(
                f"{key}: {kind} can't mask {source.name}, a {type_name(source)}", f"Use {possible}."
            )
        if kind == "email" and (limits.length or len(DOMAIN) + 1) <= len(DOMAIN):
            raise ColumnError(f"{key}: no address fits {limits.length} characters", "Use hash.")
        text = replace(source, dtype=pl.String(), json=False, mixed=False, spelling=Spelling())
        self.column = replace(source, spelling=Spelling()) if self._keeps_type() else text
        self._to_text = Conversion(source, text, unquote=True) if source.mixed else None
        if kind == "year" and source.dtype == pl.String:
            self._to_date = Conversion(source, Column(source.name, pl.Date()))
        elif self.column.dtype.is_numeric():
            self._to_number = Conversion(Column(source.name, untyped=True), self.column)

    @property
    def may_collide(self) -> bool:
        """Whether two values may get one result."""
        return not (self.kind in ("hash", "shape") and self.source.dtype.is_integer())

    def __call__(self, values: pl.Series) -> Converted:
        values = drop_name(values)
        if self.kind == "null" or values.null_count() == len(values):
            masked = Converted(pl.Series(dtype=self.column.dtype).clear(len(values)), {})
        elif self.kind == "year":
            masked = self._first_of_january(values)
        elif self.column.dtype == pl.Binary:
            results = _replace_where(values.is_not_null(), as_text(values), self._make_hashes)
            masked = Converted(results.cast(pl.Binary), {})
        elif self.column.dtype.is_numeric():
            masked = self._to_number(self._mask_texts(values))
        else:
            masked = Converted(self._mask_texts(values), {})
        return Converted(masked.values.alias(self.source.name), masked.faults)

    def _keeps_type(self) -> bool:
        dtype = self.source.dtype
        if self.kind == "null":
            return True
        if dtype == pl.String:
            return not self.source.mixed
        if self.kind == "hash":
            is_whole = isinstance(dtype, pl.Decimal) and not dtype.scale
            return is_whole or dtype.is_integer() or dtype == pl.Binary
        return self.kind == "year" or (self.kind == "shape" and dtype.is_numeric())

    def _first_of_january(self, values: pl.Series) -> Converted:
        if values.dtype != pl.String:
            return Converted(values.dt.truncate("1y"), {})
        days = values if self.source.spelling.format else values.str.replace(TIME_OF_DAY, "")
        dates, faults = self._to_date(days)
        return Converted(as_text(drop_name(dates).dt.truncate("1y")), faults)

    def _make_hashes(self, texts: pl.Series) -> pl.Series:
        return self._pseudonyms.make_hashes(texts).str.head(self._limits.length or HASH_LENGTH)

    def _mask_texts(self, values: pl.Series) -> pl.Series:
        """By its text, a value gets the same result whatever its type."""
        texts = drop_name(self._to_text(values).values) if self._to_text else as_text(values)
        if self._limits.synonyms:
            texts = texts.replace(self._limits.synonyms)
        if self._limits.is_padded:
            texts = texts.str.strip_chars_end(" ")
        if self.kind == "hash" and values.dtype.is_numeric():
            texts = texts.str.replace(r"\.0+$", "")
        return _replace_where(texts != "", texts, self._make_pseudonyms)

    def _make_pseudonyms(self, texts: pl.Series) -> pl.Series:
        make, length = self._pseudonyms, self._limits.length
        if self.kind == "email":
            return make.make_emails(texts).str.tail(length or 100)
        if self.kind == "name":
            return make.make_names(texts).str.head(length or 100).str.strip_chars_end()
        magnitudes = texts.str.strip_prefix("-").cast(pl.UInt64, strict=False)
        is_whole = texts.str.contains(WHOLE_NUMBER)
        is_number = is_whole & magnitudes.is_not_null()
        is_uuid = texts.str.contains(UUID)
        texts = _replace_where(is_number, texts, self._permute)
        texts = _replace_where(is_uuid, texts, lambda some: as_uuid(make.make_uuids(some)))
        if self.kind == "shape":
            return _replace_where(~(is_number | is_uuid), texts, make.make_shapes)
        texts = _replace_where(is_whole & ~is_number, texts, make.make_shapes)  # Past 64 bits.
        return _replace_where(~(is_whole | is_uuid), texts, self._make_hashes)

    def _permute(self, texts: pl.Series) -> pl.Series:
        magnitudes = texts.str.strip_prefix("-").cast(pl.UInt64).to_numpy()
        permute = partial(
            self._pseudonyms.permute, largest=self._largest(), keep_digits=self.kind == "shape"
        )
        numbers, is_negative = permute(magnitudes), texts.str.starts_with("-")
        # There is no -0, so the number that would get it takes the result that -0 would have.
        if (is_minus_zero := is_negative.to_numpy() & (numbers == 0)).any():
            numbers[is_minus_zero] = permute(numbers[is_minus_zero])
        digits = pl.Series(numbers).cast(pl.String)
        return ("-" + digits).zip_with(is_negative, digits)

    def _largest(self) -> int | None:
        dtype, limits = self.source.dtype, self._limits
        digits = (dtype.precision if isinstance(dtype, pl.Decimal) else limits.length) or 99
        most = [
            limits.largest,
            SMALL_INTEGERS.get(dtype.base_type()),
            digits < 9 and 10**digits - 1,
        ]
        return min(filter(None, most), default=None)


def can_mask(kind: str, column: Column) -> bool:
    dtype = column.dtype
    if kind == "null":
        return True
    if dtype.is_nested() or dtype == pl.Boolean or (column.json and not column.mixed):
        return False
    if kind == "year":
        return dtype in (pl.String, pl.Date, pl.Datetime)
    return kind != "shape" or not (dtype.is_temporal() or dtype == pl.Binary)


def _replace_where(
    where: pl.Series, texts: pl.Series, make: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    if not where.any():
        return texts
    if where.all(ignore_nulls=False):
        return drop_name(make(texts))
    where = where.fill_null(False)
    made = make(texts.filter(where))
    return drop_name(made.gather(where.cum_sum().clip(1) - 1).zip_with(where, texts))
