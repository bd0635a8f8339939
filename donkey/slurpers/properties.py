"""Rows from Java properties files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from donkey.config.properties import Entry, entries
from donkey.core.batch import Batch, Fault, positions
from donkey.core.errors import DataError
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import Schema
from donkey.files.reading import open_input
from donkey.slurpers.base import FileInput

SCHEMA = Schema.of_text(["KEY", "VALUE"])
BATCH_ROWS = 20_000


@dataclass(frozen=True, kw_only=True)
class PropertiesSlurper(FileInput):
    """Reads a `.properties` file as the columns KEY and VALUE, a row for each entry."""

    encoding: str = "UTF-8"
    """How the file's bytes spell its text."""

    @contextmanager
    def read(self) -> Iterator[Source]:
        yield Source(SCHEMA, self._batches(self.files()))

    def _batches(self, paths: list[Path]) -> Iterator[Batch]:
        for path in paths:
            stated = entries(self._text(path))
            while some := list(islice(stated, BATCH_ROWS)):
                yield _batch(some, display(path))

    def _text(self, path: Path) -> str:
        with open_input(path, self.run) as stream:
            try:
                return (
                    io.TextIOWrapper(io.BytesIO(stream.read()), self.encoding)
                    .read()
                    .removeprefix("\ufeff")
                )
            except UnicodeError as error:
                raise DataError(
                    f"{display(path)} is not {self.encoding}",
                    f"Name its encoding, as in {self.prefix}.encoding=latin-1",
                ) from error


@dataclass(frozen=True)
class EntryOrigin:
    source: str
    entries: list[Entry]
    unit: str = "line"

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        lines = pl.Series([self.entries[at].line for at in ids], dtype=pl.Int64)
        return pl.repeat(self.source, len(ids), eager=True), lines

    def texts(self, ids: pl.Series) -> list[str]:
        return [self.entries[at].source.removesuffix("\n") for at in ids]


def _batch(stated: list[Entry], source: str) -> Batch:
    faults = {
        at: Fault(fault.args[0], hint=fault.args[1])
        for at, entry in enumerate(stated)
        if (fault := entry.fault())
    }
    rows = pl.DataFrame([(entry.key, entry.value) for entry in stated], SCHEMA.dtypes, orient="row")
    return Batch(rows, positions(len(stated)), EntryOrigin(source, stated)).reject(faults)
