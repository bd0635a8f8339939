"""A row about each file."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.roles import Source
from donkey.core.run import Run
from donkey.core.schema import Schema
from donkey.core.types import TIMESTAMP
from donkey.files.reading import open_input
from donkey.slurpers.base import FileInput

BATCH_FILES = 200
CHUNK_CHARACTERS = 1 << 20
COLUMNS = {
    "name": pl.String(),
    "path": pl.String(),
    "bytes": pl.Int64(),
    "lines": pl.Int64(),
    "time": TIMESTAMP,
}


@dataclass(frozen=True, kw_only=True)
class FilesSlurper(FileInput):
    """Gives each file's `name`, `path`, `bytes`, `lines` and the `time` of its last change."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.filename == STANDARD_STREAM:
            raise ConfigError(f"{self.prefix}.filename: stdin is no file", "Give a path or a glob.")

    @contextmanager
    def read(self) -> Iterator[Source]:
        paths, wanted = self.files(), set(COLUMNS)
        size = min(self.max_rows or BATCH_FILES, BATCH_FILES)

        def batches() -> Iterator[Callable[[], Batch]]:
            for at in range(0, len(paths), size):
                yield partial(self._batch, paths[at : at + size], at + 1, "lines" in wanted)

        yield Source(Schema.of(COLUMNS), batches(), wanted.intersection_update)

    def _batch(self, paths: list[Path], row: int, count_lines: bool) -> Batch:
        facts = []
        for path in paths:
            status, lines = path.stat(), _lines(path) if count_lines else None
            facts.append(
                (path.name, display(path), status.st_size, lines, status.st_mtime_ns // 1000)
            )
        return Batch.of(pl.DataFrame(facts, COLUMNS, orient="row"), display(self.filename), row)


def _lines(path: Path) -> int:
    """Of the unpacked file. The last needs no line end."""
    count, last = 0, "\n"
    with open_input(path, Run()) as stream:
        text = io.TextIOWrapper(stream, "latin-1")
        while chunk := text.read(CHUNK_CHARACTERS):
            count, last = count + chunk.count("\n"), chunk[-1]
        text.detach()
    return count + (last != "\n")
