"""From a block of proved records to a batch of rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from donkey.core.batch import Batch, Fault
from donkey.core.roles import Names
from donkey.formats.csv import faults
from donkey.formats.csv.blocks import Block
from donkey.formats.csv.dialect import CsvKeys
from donkey.formats.csv.layout import Layout
from donkey.formats.csv.scanning import CR, Records

Flags = NDArray[np.bool_]


class Parser:
    """Parses the blocks of one layout into the columns `names`. Those not `wanted` are null."""

    def __init__(
        self, layout: Layout, keys: CsvKeys, names: Sequence[str], wanted: Names | None
    ) -> None:
        self._keys = keys
        self._width = len(layout.names)
        # Polars sees only numbered columns, so no user's name can mean anything to it.
        self._numbers = [str(at) for at in range(self._width + layout.padding)]
        self._schema = pl.Schema(dict.fromkeys(self._numbers, pl.String()))
        number_of = dict(zip(layout.names, self._numbers, strict=False))
        parsed = set(names) if wanted is None else wanted.intersection(names) or {names[0]}
        null = pl.lit(None, pl.String)
        values = (self._value(number_of[name]) if name in parsed else null for name in names)
        self._columns = list(map(pl.Expr.alias, values, names))
        self._overflow = "\0".join(["", max(names, key=len)])
        if padding := self._numbers[self._width :]:
            filled = pl.any_horizontal(pl.col(padding).str.strip_chars() != "")
            self._columns.append(filled.fill_null(False).alias(self._overflow))

    def parse(self, block: Block) -> Batch:
        records = block.records
        fitting = self._fitting(records)
        blank = records.empty if self._keys.empty_rows == "keep" else np.zeros_like(fitting)
        rows = self._rows(records, fitting, blank)
        ids = records.starts if fitting.all() else records.starts[fitting | blank]
        if rows.height != len(ids):
            raise RuntimeError(f"Polars made {rows.height} rows of {len(ids)} records")
        batch = Batch(rows, pl.Series(ids), block)
        batch.ledger.skipped = int(np.count_nonzero(records.empty & ~blank))
        self._record_faults(batch, block, ~(fitting | records.empty))
        if block.layout.padding:
            overflowing = rows.drop_in_place(self._overflow).arg_true()
            return batch.reject(dict.fromkeys(overflowing, faults.beyond_the_header(self._keys)))
        return batch

    def _value(self, number: str) -> pl.Expr:
        value = pl.col(number)
        if not self._keys.trim:
            return value
        trimmed = value.str.strip_chars()
        return pl.when((trimmed != "") | (value == "")).then(trimmed)

    def _fitting(self, records: Records) -> Flags:
        fitting: Flags = records.widths == len(self._numbers)
        if len(self._numbers) > self._width:
            # A row may do without the padding, unless it ends as a short, padded row would.
            last = records.bounds[1:] - 2
            last -= records.text[last] == CR
            ends_in_value = ~np.isin(records.text[last], (ord(records.dialect.delimiter), ord(" ")))
            fitting |= (records.widths == self._width) & ends_in_value
            fitting |= (records.widths > self._width) & (records.widths < len(self._numbers))
        return fitting & ~records.empty

    def _rows(self, records: Records, fitting: Flags, blank: Flags) -> pl.DataFrame:
        delimiter = records.dialect.delimiter
        null_row = (delimiter * (len(self._numbers) - 1) + "\n").encode()
        text, bounds = records.text.data, records.bounds
        # Polars would take a first cell for a byte-order mark or zlib data, and a first row
        # for the measure of the others. So it is given a line to skip and a row to drop.
        pieces: list[bytes | memoryview] = [b"-\n", null_row]
        start = 0
        if not fitting.all():
            gaps = np.flatnonzero(np.diff(fitting, prepend=True, append=True)).reshape(-1, 2)
            kept = np.diff(np.concatenate(([0], np.cumsum(blank)))[gaps])[:, 0]
            for (begin, end), count in zip(bounds[gaps].tolist(), kept.tolist(), strict=True):
                pieces += (text[start:begin], null_row * count)
                start = end
        pieces.append(text[start : bounds[-1]])
        rows = pl.scan_csv(
            b"".join(pieces),
            has_header=False,
            skip_lines=1,
            schema=self._schema,
            separator=delimiter,
            quote_char=records.dialect.quote or None,
        )
        return rows.select(self._columns).collect().slice(1)

    def _record_faults(self, batch: Batch, block: Block, misfits: Flags) -> None:
        records, keys = block.records, self._keys
        if records.broken:
            ids = pl.Series(records.broken)
            batch.record(ids, [faults.broken_quotes(text, keys) for text in block.texts(ids)])
        if misfits.any():
            ids = pl.Series(records.starts[misfits])
            widths, delimiter = records.widths[misfits].tolist(), block.layout.dialect.delimiter
            found: list[Fault] = [
                faults.wrong_width(text, line, width, len(self._numbers), keys, delimiter)
                for text, line, width in zip(
                    block.texts(ids), block.locate(ids)[1], widths, strict=True
                )
            ]
            batch.record(ids, found)
