"""Rows into a workbook."""

from dataclasses import dataclass
from io import BytesIO
from typing import IO

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError, DataError, quote_value
from donkey.core.report import Report
from donkey.core.roles import Writer
from donkey.core.schema import Schema, drop_name
from donkey.core.services import injected
from donkey.files.archives import MOST_BYTES_WITHOUT_ZIP64, ZipOutput
from donkey.files.staging import DirectFile, writing
from donkey.formats.pieces import join_utf8
from donkey.formats.xlsx.writing import SHEET, SHEET_END, fixed_parts, rows_xml, sheet_start
from donkey.places.names import is_sheet_name, pick_sheet_name
from donkey.spitters.base import EMPTY_ROWS_NOTE, FileOutput, FileWriter, has_a_row_of_nulls
from donkey.spitters.split import SplitWriter, Values, spell_value
from donkey.sql.table_set import TableSet
from donkey.templates.tokens import Parts, has_token, parse_tokens
from donkey.types.text import as_text

MOST_ROWS = 1_048_576
MOST_COLUMNS = 16_384
MOST_CHARACTERS = 32_767
FIRST_SHEET = "Sheet1"
ANOTHER_FORMAT = "Write CSV or Parquet instead."


@dataclass(frozen=True, kw_only=True)
class XlsxSpitter(FileOutput):
    """Writes a sheet of a new workbook. Text is never a formula, and no number loses a digit."""

    sheet: str = FIRST_SHEET
    """The sheet's name. With `@COLUMN@`, a sheet for each value. With `tables`, the table's."""
    table_set: TableSet = injected(TableSet)

    binary = True
    usual_extension = "xlsx"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (has_token(self.sheet) or is_sheet_name(self.sheet)):
            raise ConfigError(
                f"{self.prefix}.sheet: {quote_value(self.sheet)} can't name a sheet",
                "Use up to 31 characters, none of them [ ] : * ? / or \\",
            )

    def open(self, schema: Schema) -> Writer:
        if len(schema) > MOST_COLUMNS or not (len(schema) or schema.is_unknown):
            raise DataError(
                f"there are {len(schema):,} columns, and a sheet holds 1 to {MOST_COLUMNS:,}"
            )
        key = f"{self.prefix}.sheet"
        template = parse_tokens(self.sheet, schema, key) if has_token(self.sheet) else None
        owns_book = not (self.table_set.names and self.filename)
        book = Book(self.stage()) if owns_book else self.output_files.open_shared(self.path, Book)
        if template:
            return SheetsWriter(book, schema, template, key, self.report, owns_book=owns_book)
        return XlsxWriter(book, schema, self.sheet, self.report, owns_book=owns_book)


class Book(ZipOutput):
    """Takes one sheet after another, and lists them at the end."""

    def __init__(self, file: DirectFile) -> None:
        super().__init__(file, level=1)
        self._names: list[str] = []
        self._taken: set[str] = set()

    def add_sheet(self, name: str) -> IO[bytes]:
        """It gets as much of the name as a workbook allows."""
        self._names.append(pick_sheet_name(name, self._taken))
        return self.open_member(f"xl/{SHEET.format(len(self._names))}")

    def prepare(self) -> None:
        with writing(self.file.name):
            for name, text in fixed_parts(self._names).items():
                with self.open_member(name) as part:
                    part.write(text.encode())
        super().prepare()


class XlsxWriter(FileWriter):
    def __init__(
        self, book: Book, schema: Schema, sheet: str, report: Report, *, owns_book: bool
    ) -> None:
        super().__init__(book.file)
        self._report = report
        self._book, self._schema, self._owns_book = book, schema, owns_book
        self._rows, self._bytes = 1, 0
        self._sheet = book.add_sheet(sheet)
        widths = (max(len(c.name) + 2, 20 if c.dtype == pl.Datetime else 12) for c in schema)
        names = pl.DataFrame({name: [name] for name in schema.names})
        header = rows_xml(names, Schema.of(names.schema).columns).item() if len(schema) else ""
        self._sheet.write((sheet_start(min(width, 60) for width in widths) + header).encode())

    def encode(self, batch: Batch) -> Batch:
        reason = f"is longer than the {MOST_CHARACTERS:,} characters that a cell holds"
        for column in self._schema:
            if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
                text = as_text(drop_name(batch.rows[column.name]))
                if (text.str.len_bytes() > MOST_CHARACTERS).any():
                    # A sheet counts an emoji as two.
                    size = text.str.len_chars() + text.str.count_matches(r"[^\x00-\x{FFFF}]")
                    too_long = (size > MOST_CHARACTERS).fill_null(False)
                    batch = batch.reject_where(too_long, text.alias(column.name), reason)
        if has_a_row_of_nulls(batch.rows):
            self._report.note(EMPTY_ROWS_NOTE)
        return batch.with_rows(rows_xml(batch.rows, self._schema.columns))

    def append(self, encoded: Batch) -> None:
        xml = join_utf8(encoded.rows.to_series())
        self._rows += len(encoded)
        self._bytes += len(xml)
        if self._rows > MOST_ROWS:
            raise DataError(
                f"{self.target}: a sheet holds only {MOST_ROWS - 1:,} rows below its header",
                ANOTHER_FORMAT,
            )
        if self._bytes > MOST_BYTES_WITHOUT_ZIP64:
            raise DataError(f"{self.target}: the sheet would unpack to over 2 GB", ANOTHER_FORMAT)
        self._sheet.write(xml)

    def prepare(self) -> None:
        with writing(self.target):
            self._sheet.write(SHEET_END.encode())
            self._sheet.close()
        if self._owns_book:
            self._book.prepare()

    def commit(self) -> None:
        if self._owns_book:
            self._book.commit()

    def abort(self) -> None:
        self._book.abort()


class SheetsWriter(SplitWriter):
    """A sheet for each value, in the order in which they first come."""

    def __init__(
        self,
        book: Book,
        schema: Schema,
        template: Parts,
        key: str,
        report: Report,
        *,
        owns_book: bool,
    ) -> None:
        scratch = Book(DirectFile(key, BytesIO()))
        model = XlsxWriter(scratch, schema, FIRST_SHEET, report, owns_book=True)
        super().__init__(model, template, key)
        self._book, self._schema, self._template = book, schema, template
        self._owns_book, self._has_sheets, self._report = owns_book, False, report

    def open_part(self, values: Values) -> Writer:
        row = dict(zip(self.columns, map(spell_value, values), strict=True))
        return self._add_sheet(
            "".join(p if isinstance(p, str) else row[p.column.name] for p in self._template)
        )

    def prepare(self) -> None:
        super().prepare()
        if not self._has_sheets:  # A workbook must have one.
            self._add_sheet(FIRST_SHEET).prepare()
        if self._owns_book:
            self._book.prepare()

    def commit(self) -> None:
        if self._owns_book:
            self._book.commit()

    def abort(self) -> None:
        super().abort()
        self._book.abort()

    def _add_sheet(self, name: str) -> XlsxWriter:
        self._has_sheets = True
        with writing(self._book.file.name):
            return XlsxWriter(self._book, self._schema, name, self._report, owns_book=False)
