"""A row about each file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.roles import Source
from donkey.core.schema import Schema
from donkey.files.reading import InputFile, open_input, size_of
from donkey.files.remote.store import RemoteFile
from donkey.formats.lines import with_line_feeds
from donkey.slurpers.base import FileInput
from donkey.types.names import TIMESTAMP

BATCH_FILES = 1000
CHUNK_BYTES = 1 << 16
COLUMNS = {
    "name": pl.String(),
    "path": pl.String(),
    "bytes": pl.Int64(),
    "lines": pl.Int64(),
    "time": TIMESTAMP,
}


@dataclass(frozen=True, kw_only=True)
class FilesSlurper(FileInput):
    """Gives a row for each file: its `name`, `path`, `bytes`, `lines` and modification `time`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.filename == STANDARD_STREAM:
            raise ConfigError(
                f"{self.prefix}.filename: stdin is not a file", "Give a path or a glob."
            )

    @contextmanager
    def read(self) -> Iterator[Source]:
        paths, wanted = self.files(), set(COLUMNS)
        size = min(self.max_rows or BATCH_FILES, BATCH_FILES)

        def batches() -> Iterator[Batch]:
            # Not on the pool: all the work holds Python's lock, which threads would only fight for.
            for at in range(0, len(paths), size):
                yield self._batch(paths[at : at + size], at + 1, "lines" in wanted)

        yield Source(Schema.of(COLUMNS), batches(), wanted.intersection_update)

    def files(self) -> list[InputFile]:
        """A zip is listed as one file, unless `member` asks for what is in it."""
        if self.member:
            return super().files()
        files = self.input_files.shares.get(self.prefix)
        files = files or list(self.input_files.match_whole(self.location, self.prefix))
        self.progress.total += sum(map(size_of, files))
        return files

    def _watched_files(self) -> list[InputFile]:
        """None: a listing may well be of logs that grow."""
        return []

    def _batch(self, paths: list[InputFile], row: int, count_lines: bool) -> Batch:
        facts = []
        for path in paths:
            lines = _lines(path) if count_lines else None
            facts.append((path.name, display(path), size_of(path), lines, _modification_time(path)))
        return Batch.of(pl.DataFrame(facts, COLUMNS, orient="row"), display(self.filename), row)


def _modification_time(path: InputFile) -> int | None:
    """In microseconds. A zip states no zone for its members' times."""
    if isinstance(path, Path):
        return path.stat().st_mtime_ns // 1000
    return int(path.modified * 1e6) if isinstance(path, RemoteFile) and path.modified else None


def _lines(path: InputFile) -> int:
    """Of the unpacked file. The last needs no line end."""
    count, last = 0, b"\n"
    with open_input(path) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            splits_an_end = last == b"\r" and chunk.startswith(b"\n")
            count, last = count + with_line_feeds(chunk).count(b"\n") - splits_an_end, chunk[-1:]
    return count + (last not in b"\r\n")
