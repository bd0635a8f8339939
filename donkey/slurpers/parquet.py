"""Rows from Parquet files."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from donkey.core.batch import Batch
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.services import Progress, injected
from donkey.files.names import glob_root
from donkey.files.reading import InputFile, open_input
from donkey.formats.parquet.reading import NARROW, DataSet, ParquetFile, partitions_of
from donkey.rejects import Rejects
from donkey.slurpers.base import FileInput


@dataclass(frozen=True, kw_only=True)
class ParquetSlurper(FileInput):
    """Reads Parquet, with the types that the file states."""

    rejects: Rejects = injected(Rejects)

    @contextmanager
    def read(self) -> Iterator[Source]:
        first, *others = self.files()
        with ExitStack() as cleanup:
            opened = cleanup.enter_context(self._open_file(first, self.progress))
            data_set = DataSet(opened, self.glob_columns())
            if self.union or any(column.dtype in NARROW for column in data_set.schema):
                for path in others:
                    with self._open_file(path, None) as file:
                        data_set.widen(file)

            def batches() -> Iterator[Callable[[], Batch]]:
                yield from data_set.batches(data_set.first, self.max_rows)
                cleanup.close()
                for path in others:
                    with self._open_file(path, self.progress) as file:
                        yield from data_set.batches(file, self.max_rows)

            # A rejected row has no text but its cells, and must be set aside whole.
            narrow = None if self.rejects.tolerated else data_set.narrow
            yield Source(data_set.schema, batches(), narrow)

    @contextmanager
    def _open_file(self, path: InputFile, progress: Progress | None) -> Iterator[ParquetFile]:
        with open_input(path, progress, seekable=True) as stream:
            # By their names, which remote files and the members of a zip have too.
            file, root = (Path(display(p)).absolute() for p in (path, glob_root(self.filename)))
            partitions = partitions_of(file, root)
            yield ParquetFile(stream, display(path), partitions, self.is_typed_as_text)
