"""SQLite keeps dates and times as text, and other programs spell them otherwise than Donkey."""

from collections.abc import Mapping

import polars as pl

from donkey.core.schema import Column
from donkey.sql.connection import Connection
from donkey.sql.dialects import Table
from donkey.sql.results import MOST_ROWS, format_values
from donkey.types import convert
from donkey.types.names import DATETIME, TIMESTAMP
from donkey.types.text import as_text

# For each type, a `glob` for Donkey's usual spelling.
USUAL: dict[pl.DataType, str] = {
    pl.Date(): "????-??-??",
    pl.Time(): "??:??:??",
    DATETIME: "????-??-?? ??:??:??",
}


def spell_times(dtype: pl.DataType, texts: pl.Series) -> pl.Series:
    """As Donkey writes them to a column of this type. Any other text stays as it is."""
    dtypes = [dtype, TIMESTAMP] if dtype == DATETIME else [dtype]
    times = (convert(texts, Column(texts.name), Column(texts.name, each)).values for each in dtypes)
    texts_by_type = (as_text(each).str.replace("T", " ", literal=True) for each in times)
    return pl.select(pl.coalesce(*texts_by_type, texts)).to_series()


class StoredTimes:
    """The keys of a table whose times Donkey's own spelling would not find."""

    def __init__(
        self, connection: Connection, table: Table, dtypes: Mapping[str, pl.DataType]
    ) -> None:
        """`dtypes` has the key columns that hold times."""
        dialect, self._table = connection.dialect, table
        self._times = {str(table.keys.index(key)): dtype for key, dtype in dtypes.items()}
        self._numbers = [str(at) for at, _ in enumerate(table.keys)]
        odd = " or ".join(f"{dialect.quote(k)} not glob '{USUAL[t]}'" for k, t in dtypes.items())
        query = f"select {dialect.quote_all(table.keys)} from {dialect.qualify(table)} where {odd}"
        with connection.run(query) as result:
            self._stored = [
                self._find_other_spellings(
                    pl.DataFrame(map(format_values, zip(*rows, strict=True)))
                )
                for rows in result.partitions(MOST_ROWS)
            ]

    def respell_keys(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give the rows that the table holds their stored keys. They have its `columns`."""
        if not any(map(len, self._stored)):
            return rows
        keys = [rows.to_series(self._table.columns.index(key)) for key in self._table.keys]
        asked = pl.DataFrame(dict(zip(self._numbers, map(as_text, keys), strict=True)))
        stored = pl.concat(self._stored).join(asked, self._numbers, "semi").unique(self._numbers)
        found = asked.join(stored, self._numbers, "left", maintain_order="left")
        return rows.with_columns(
            found[f"stored {n}"].fill_null(found[n]).alias(keys[int(n)].name) for n in self._times
        )

    def _find_other_spellings(self, keys: pl.DataFrame) -> pl.DataFrame:
        """In Donkey's spelling, beside the stored times. Only those in which the two differ."""
        keys.columns = self._numbers
        both = keys.with_columns(
            *(keys[n].alias(f"stored {n}") for n in self._times),
            *(spell_times(dtype, keys[n]) for n, dtype in self._times.items()),
        )
        return both.filter(pl.any_horizontal(both[n] != both[f"stored {n}"] for n in self._times))
