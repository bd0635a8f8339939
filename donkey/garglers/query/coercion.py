"""SQL that reads text as numbers or dates, and that brings values to one type without rounding."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from donkey.core.errors import ConfigError
from donkey.core.schema import Column
from donkey.garglers.query.engine import Engine, Value
from donkey.garglers.query.syntax import quote_text
from donkey.garglers.query.texts import ANY_MOMENT, FINE_DECIMAL, INSTANT, Reading, Source, Text
from donkey.types.names import MOST_DIGITS
from donkey.types.number_grammar import NUMBER, parse_number

INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19, "HUGEINT": 38}
FLOATS = ("FLOAT", "DOUBLE")
DONKEY_TYPES = {"BIGINT": "long", "TIMESTAMP": "datetime", INSTANT: "timestamp"}
DONKEY_TYPES |= {"TIMESTAMP_NS": "datetime(9)", "TIMESTAMPTZ_NS": "timestamp(9)"}
NULL = '"NULL"'
STRING_LITERAL = re.compile(r"'((?:[^']|'')*)'")


def digits_of(kind: str) -> tuple[int, int] | None:
    """Of an exact number's type: how many before the point, and how many after it."""
    if found := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", kind):
        return int(found[1]) - int(found[2]), int(found[2])
    whole = INTEGER_DIGITS.get(kind.removeprefix("U"))
    return (whole, 0) if whole else None


def places_of(kind: str) -> int:
    return (digits_of(kind) or (0, 0))[1]


def is_number(kind: str) -> bool:
    return bool(digits_of(kind)) or kind in FLOATS


def is_moment(kind: str) -> bool:
    return kind.startswith(("DATE", "TIME")) and not kind.endswith("]")


def cast(value: Value, kind: str) -> Value:
    """By DuckDB's own rules."""
    return value if value.type == kind else Value(f"cast({value.sql} as {kind})", kind)


def widen(values: Sequence[Value]) -> list[Value]:
    """Where no decimal holds all these types, DuckDB drops places. Now it overflows instead."""
    digits = [found for value in values if (found := digits_of(value.type))]
    whole, places = map(max, zip((0, 0), *digits, strict=True))
    if whole + places <= MOST_DIGITS:
        return list(values)
    wide = f"DECIMAL({MOST_DIGITS},{places})"
    return [cast(value, wide) if digits_of(value.type) else value for value in values]


def string_in(value: Value) -> str | None:
    found = STRING_LITERAL.fullmatch(value.sql)
    return found and found[1].replace("''", "'")


class Coercion:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._merged: dict[object, Text] = {}
        self._stated_text = Text(Column(""))

    def text_of(self, value: Value) -> Text | None:
        """None for a literal, which DuckDB itself reads as its use calls for."""
        return None if string_in(value) is not None else self._engine.text_of(value.type)

    def read(self, value: Value, reading: Reading, *, or_null: bool = False) -> Value:
        if reading.is_plain:
            return cast(value, reading.type)
        name = DONKEY_TYPES.get(reading.type, reading.type)
        how = "try_cast" if or_null else "cast"
        return self._engine.call(f"{how}({{}} as {name})", reading.type, value)

    def as_number(self, value: Value) -> Value:
        if (string := string_in(value)) and (number := parse_number(string)) is not None:
            (found,) = self._engine.types_of(f"select {number:f}")
            return Value(f"({number:f})", found[1])
        return self.read(value, text.number) if (text := self.text_of(value)) else value

    def as_moment(self, value: Value) -> Value:
        return self.read(value, text.moment) if (text := self.text_of(value)) else value

    def as_stated_text(self, value: Value) -> Value:
        """Text that is ordered as text, whatever it spells."""
        return self._engine.mark(value.sql, self._stated_text)

    def sort_key(self, value: Value) -> Value:
        """Null for null. Among untyped text, numbers come first and in their order."""
        text = self.text_of(value)
        if not (text and text.column.untyped and (reading := text.likeliest)):
            return value
        if reading.fits_all:
            return self.read(value, reading)
        sql, digits = value.sql, f"trim({value.sql})"
        if text.column.spelling.decimal != "." or text.column.spelling.thousands:
            keys = self.read(value, reading, or_null=True).sql
        else:
            number = f"if(regexp_full_match({digits}, {quote_text(NUMBER)}), {digits}, null)"
            keys = f"try_cast({number} as double), try_cast({number} as DECIMAL({MOST_DIGITS},0))"
            keys += f", try_cast({number} as {FINE_DECIMAL})"
        return Value(f"case when {sql} is not null then row({keys}, {sql}) end")

    def for_comparison(self, values: Sequence[Value], ordered: bool) -> list[Value]:
        """`ordered` is whether they are compared for more than being equal."""
        kinds = [value.type for value in values]
        texts = [text for value in values if (text := self.text_of(value))]
        if texts and not any(is_number(kind) or is_moment(kind) for kind in kinds):
            kinds = [self._shared_type(texts, values, ordered)]
        if any(map(is_number, kinds)):
            return widen(list(map(self.as_number, values)))
        if not any(map(is_moment, kinds)):
            return list(values)
        moments = list(map(self.as_moment, values))
        # Beside a date, DuckDB would cut the time off a literal.
        return [
            cast(value, "TIMESTAMP") if value.type == "DATE" and _has_clock(values) else value
            for value in moments
        ]

    def for_choice(self, values: Sequence[Value]) -> list[Value]:
        """The branches of a `case` and the like. Text stays text beside a constant."""
        if not any(map(self.text_of, values)):
            return self.for_comparison(values, ordered=False)
        others = [value for value in values if not self.text_of(value) and value.type != NULL]
        takes_point = all(t.column.spelling.decimal == "." for t in map(self.text_of, values) if t)
        if all(
            string_in(value) is not None or (takes_point and parse_number(value.sql) is not None)
            for value in others
        ):
            return self.merge_texts(values)
        return self.for_comparison(values, ordered=False)

    def merge_texts(self, values: Sequence[Value]) -> list[Value]:
        """Texts and constants as values of one Text, which has the values of them all."""
        present = [value for value in values if value.type != NULL]
        if len({value.type for value in present}) < 2:
            return list(values)
        texts = [text for value in present if (text := self.text_of(value))]
        columns = [text.column for text in texts if text.column.untyped and text.sources]
        if len({replace(c.spelling, prefix="", nulls=(), can_trim=False) for c in columns}) > 1:
            names = " and ".join(column.name for column in columns)
            raise ConfigError(f"{names} are spelt in different ways", "Cast both to one type.")
        constants = [string_in(v) or v.sql for v in present if not self.text_of(v)]
        if (key := (*texts, *constants)) not in self._merged:
            sources = [source for text in texts for source in text.sources]
            sources.append(Source(partial(iter, [pl.Series(constants, dtype=pl.String)])))
            column = replace(texts[0].column, untyped=any(text.column.untyped for text in texts))
            is_known = all(text.sources for text in texts)
            self._merged[key] = Text(replace(column, numeric=False), sources if is_known else ())
        return [self._engine.mark(value.sql, self._merged[key]) for value in values]

    def _shared_type(self, texts: list[Text], values: Sequence[Value], ordered: bool) -> str:
        """What text is read as where it is compared with text alone. Nothing, if as text."""
        strings = [string for value in values if (string := string_in(value)) is not None]
        if not all(text.column.untyped for text in texts):
            return ""
        known = [text for text in texts if text.sources]
        if strings and all(re.match(ANY_MOMENT, string) for string in strings):
            is_dated = known and all(text.moment.fits_all for text in known)
            return "DATE" if is_dated or (known and ordered) else ""
        if not ordered:
            return ""
        readings = [text.likeliest for text in known]
        if strings and all(parse_number(string) is not None for string in strings):
            are_numbers = (text.number.fits_some or text.has_formatted_numbers for text in texts)
            return "BIGINT" if all(are_numbers) else ""
        if strings:
            is_time = readings and all(each and each.type == "TIME" for each in readings)
            return "TIME" if is_time else ""
        if not known and len(texts) > 1:
            raise ConfigError(
                "two untyped expressions could be ordered as numbers, as dates or as text",
                "Cast one of them to decimal, date or varchar.",
            )
        return readings[0].type if readings and readings[0] and all(readings) else ""


def _has_clock(values: Sequence[Value]) -> bool:
    return any(":" in (string_in(value) or "") for value in values)
