"""What coerced values are put together as: a column of their own type, or JSON text."""

import polars as pl

from donkey.formats.avro.types import Type
from donkey.types.lists import build_lists
from donkey.types.text import as_json_or_null, object_text


class Form:
    """As a column. Each method returns one value for each value given, and null for null."""

    def dtype(self, type_: Type) -> pl.DataType:
        return type_.column("").dtype

    def scalar(self, values: pl.Series, type_: Type) -> pl.Series:
        return values

    def record(self, fields: dict[str, pl.Series], length: int) -> pl.Series:
        return pl.DataFrame(fields).to_struct()

    def array(self, lengths: pl.Series, items: pl.Series) -> pl.Series:
        return build_lists(items, lengths)

    def map(self, lengths: pl.Series, keys: pl.Series, values: pl.Series) -> pl.Series:
        entries = pl.DataFrame({"key": keys, "value": values}).to_struct()
        return build_lists(entries, lengths).list.to_map()

    def branch(self, values: pl.Series, number: int) -> pl.Series:
        """The values, as those of one of a union's branches."""
        return values

    def with_nulls(self, values: pl.Series, type_: Type) -> pl.Series:
        """The last step for a type that allows null."""
        return values


class JsonForm(Form):
    def dtype(self, type_: Type) -> pl.DataType:
        return pl.String()

    def scalar(self, values: pl.Series, type_: Type) -> pl.Series:
        return as_json_or_null(values)

    def record(self, fields: dict[str, pl.Series], length: int) -> pl.Series:
        if not fields:
            return pl.repeat("{}", length, eager=True)
        members = {name: pl.lit(texts.fill_null("null")) for name, texts in fields.items()}
        return pl.select(object_text(members)).to_series()

    def array(self, lengths: pl.Series, items: pl.Series) -> pl.Series:
        return "[" + build_lists(items.fill_null("null"), lengths).list.join(",") + "]"

    def map(self, lengths: pl.Series, keys: pl.Series, values: pl.Series) -> pl.Series:
        members = as_json_or_null(keys) + ":" + values.fill_null("null")
        return "{" + build_lists(members, lengths).list.join(",") + "}"


def form_of(type_: Type) -> Form:
    """The form of the column that holds a type."""
    return JsonForm() if type_.dtype is None else Form()
