"""Rows into a CSV file."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ColumnError, ConfigError, quote_value
from donkey.core.fields import Separator
from donkey.core.schema import Schema, cell, drop_name, values_in
from donkey.formats.csv.dialect import delimiter_of, usual_delimiter
from donkey.formats.csv.formulas import (
    REASON,
    as_plain_text,
    formula_hint,
    is_formula,
    least_text,
    mark_as_text,
    may_hold_formulas,
    refuse_formulas,
)
from donkey.formats.csv.writing import QUOTE, Quoting
from donkey.formats.pieces import Refusals
from donkey.spitters.base import EMPTY_ROWS_NOTE, has_a_row_of_nulls
from donkey.spitters.text import TextOutput, TextWriter
from donkey.types.flatten import Unnester, unnester_for
from donkey.types.text import text_of


@dataclass(frozen=True, kw_only=True)
class CsvSpitter(TextOutput):
    """Writes CSV. By default nothing is lost: null is an empty cell, and empty text is `""`."""

    delimiter: Separator | None = None
    """The separator between cells; `tab` for a tab. Default: a tab in `.tsv`, else a comma."""
    quote_all: bool = False
    """Quote every cell that is not null."""
    null: str = ""
    """The text to write for null. A real value with the same text is quoted."""
    column_names: bool = True
    """Whether the first line names the columns."""
    format: Mapping[str, str] = field(default_factory=dict)
    """The format of a date, time or boolean column: strftime, or a pair such as `Y/N`."""
    spreadsheet: bool | None = None
    """Whether to put `'` before text that looks like a formula. If unset, it is a bad row."""
    flatten: tuple[str, ...] | None = None
    """Nested columns to write as `parent_child` columns, or `*` for all. Others become JSON."""

    usual_extension = "csv"

    def __post_init__(self) -> None:
        super().__post_init__()
        key, delimiter = self.prefix, self.quoting.delimiter
        if QUOTE in delimiter:
            raise ConfigError(f"{key}.delimiter can't hold a quote")
        if set(self.null) & {QUOTE, "\r", "\n", *delimiter}:
            raise ConfigError(f"{key}.null can't hold a quote, a line end or the delimiter")
        self.check_encodable(delimiter, f"{key}.delimiter")
        self.check_encodable(self.null, f"{key}.null")

    @property
    def quoting(self) -> Quoting:
        delimiter = delimiter_of(self.delimiter, self.prefix) or usual_delimiter(self.path)
        return Quoting(delimiter, self.null, self.quote_all, self.column_names)

    def open(self, schema: Schema) -> "CsvWriter":
        flat = None
        if self.flatten is not None:
            names = [name for name in self.flatten if name != "*"]
            flat = unnester_for(schema, names, f"{self.prefix}.flatten")
            schema = flat.schema
        formats = schema.by_column(self.format, f"{self.prefix}.format")
        texts = [
            text_of(column, formats.get(column.name), f"{self.prefix}.format.{column.name}")
            for column in schema
            if column.name in formats or not self.quoting.writes_bare(column.dtype)
        ]
        return CsvWriter(self, schema, flat, texts, self._header(schema.names))

    def _header(self, names: list[str]) -> str:
        if not (self.column_names and names):
            return ""
        if self.spreadsheet is None and (name := next(filter(is_formula, names), None)):
            raise ColumnError(
                f"the column's name {quote_value(name)} {REASON}", formula_hint(self.prefix)
            )
        line = self.quoting.header(*(map(as_plain_text, names) if self.spreadsheet else names))
        if lacking := self.find_unencodable(line):
            raise ColumnError(
                f"{self.prefix}.encoding={self.encoding} lacks {quote_value(lacking)},"
                " which is in a column's name"
            )
        return line + self.line_end


class CsvWriter(TextWriter):
    """Polars quotes the cells, unless a batch needs more than it does: then lines are built."""

    def __init__(
        self,
        keys: CsvSpitter,
        schema: Schema,
        flat: Unnester | None,
        texts: list[pl.Expr],
        header: str,
    ) -> None:
        super().__init__(keys)
        self._keys, self._flat, self._quoting = keys, flat, keys.quoting
        self._texts = [text for text in texts if not text.meta.undo_aliases().meta.is_column()]
        names = schema.names
        self._text_columns = [c.name for c in schema if not c.dtype.is_numeric()]
        self._cells = [cell(name).cast(pl.String) for name in names]
        self._lines = "\0" + max(names, key=len, default="")
        self.stream.write(self._encoder.encode(header))

    def encode(self, batch: Batch) -> Batch:
        rows = self._flat.apply(batch.rows) if self._flat else batch.rows
        batch = batch.with_rows(rows.with_columns(self._texts) if self._texts else rows)
        texts = [values for values in batch.rows if not values.dtype.is_numeric()]
        least = {values.name: least_text(drop_name(values)) for values in texts}
        if self._keys.spreadsheet is not False:
            batch = self._without_formulas(batch, least)
        rows = batch.rows
        if not self._quoting.null and has_a_row_of_nulls(rows):
            self._keys.report.note(f"{EMPTY_ROWS_NOTE} ({self._keys.prefix}.null marks them)")
        encodable = self._is_utf8 or not any(
            self._keys.find_unencodable(c.str.join().item()) for c in texts
        )
        if encodable and self._quoting.polars_will_do(rows, least):
            return batch
        line = self._quoting.line(self._cells) + self._keys.line_end
        lines = rows.select(line.alias(self._lines))
        refusals = Refusals()
        self.refuse_unencodable(lines.to_series(), rows, refusals)
        return batch.with_rows(lines).reject(refusals.faults)

    def _without_formulas(self, batch: Batch, least: Mapping[str, str | None]) -> Batch:
        columns = {name: values_in(batch.rows, name) for name in self._text_columns}
        suspects = {
            name: texts for name, texts in columns.items() if may_hold_formulas(texts, least[name])
        }
        if self._keys.spreadsheet:
            marked = (
                mark_as_text(suspects[c.name]).alias(c.name) if c.name in suspects else c
                for c in batch.rows
            )
            return batch.with_rows(pl.DataFrame(list(marked))) if suspects else batch
        refusals = Refusals()
        for texts in suspects.values():
            refuse_formulas(texts, refusals, self._keys.prefix)
        return batch.reject(refusals.faults)

    def append(self, encoded: Batch) -> None:
        if encoded.rows.columns == [self._lines]:
            self.write_texts(encoded.rows.to_series())
        elif text := encoded.rows.write_csv(
            self.stream if self._is_utf8 else None,  # With no stream, it returns the text.
            include_header=False,
            separator=self._quoting.delimiter,
            line_terminator=self._keys.line_end,
            null_value=self._quoting.null,
            # All is then text, and `always` would quote nulls too.
            quote_style="non_numeric" if self._quoting.quote_all else None,
        ):
            self.stream.write(self._encoder.encode(text))
