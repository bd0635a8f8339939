"""A worker's task: slurp and gargle a share of the files, and stage the batches."""

import pickle
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import polars as pl

from donkey.cache.service import Cache
from donkey.core.batch import Batch, Ledger
from donkey.core.commit import Commit
from donkey.core.errors import ConfigError, DonkeyError, wrap_error
from donkey.core.origin import WrappedOrigin
from donkey.core.paths import display, is_remote
from donkey.core.pool import shared_pool
from donkey.core.report import Report
from donkey.core.roles import Gargler, Source, Step
from donkey.core.schema import Column, Schema
from donkey.core.services import Cleanup
from donkey.core.stream import bind_step, open_source, slurp
from donkey.files.reading import InputFile, close_connections
from donkey.files.services import InputFiles
from donkey.formats.glob_columns import GlobColumns
from donkey.jobs.cluster.shipping import unpack_parts
from donkey.rejects import Rejects
from donkey.slurpers.base import FileInput
from donkey.types import Conversion, convert_batch
from donkey.types.text import as_json


@dataclass(frozen=True)
class Order:
    """What every task of one job is given."""

    parts: bytes
    module_folders: Sequence[Path]
    """Where a function finds what it imports as it runs. Only for the job's own workers."""
    source_schema: Schema
    folder: Path
    cache_folder: Path
    rejects_max: str
    may_infer: bool = True
    """If not, a step that takes its columns from its rows is left to the parent."""


@dataclass
class Staged:
    """What one try at a task left. A task that runs twice leaves two files, and one is read."""

    inputs: list[InputFile]
    file: Path
    working_directory: Path
    schema: Schema | None = None
    schemas: list[list[Column]] = field(default_factory=list)
    """The columns after each step that it ran."""
    infers: bool = False
    """Whether a step took its columns from this share's rows."""
    rejected: int = 0
    notes: list[str] = field(default_factory=list)
    error: DonkeyError | None = None
    """What ended it early. The parent raises it in its turn, after the batches before it."""

    def batches(self) -> Iterator[Batch]:
        """Read them back, with their sources named as this process would name them."""
        with self.file.open("rb") as file:
            while file.peek(1):
                batch = pickle.load(file)
                origin = _Renamed(batch.origin, self.working_directory)
                bad = batch.ledger.bad
                bad[:] = [replace(row, source=origin.name(row.source)) for row in bad]
                yield replace(batch, origin=origin)
        self.file.unlink()


@dataclass(frozen=True)
class _Renamed(WrappedOrigin):
    folder: Path

    def name(self, source: str) -> str:
        return source if is_remote(source) else display(self.folder / source)

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        sources, lines = self.origin.locate(ids)
        return pl.Series(list(map(self.name, sources))), lines


def stage(order: Order, files: list[InputFile]) -> Staged:
    if not order.folder.is_dir():
        raise ConfigError(
            f"a worker can't reach {order.folder.parent}",
            "Set cluster.dirname to a folder that every machine shares.",
        )
    sys.path += [folder for folder in map(str, order.module_folders) if folder not in sys.path]
    commit, cleanup, report = Commit(), Cleanup(), Report()
    cache = Cache(dirname=order.cache_folder, commit=commit, report=report)
    input_files, rejects = InputFiles(), Rejects(max=order.rejects_max)
    services = [cache, cleanup, commit, input_files, rejects, report]
    with (
        tempfile.NamedTemporaryFile(dir=order.folder, delete=False) as file,
        shared_pool(),
        commit.cleanup,
        cleanup,
    ):
        cleanup.callback(close_connections, files)
        staged = Staged(files, Path(file.name), Path.cwd())
        try:
            slurper, garglers = unpack_parts(order.parts, services)
            _Task(order, rejects, staged, file).pump(slurper, garglers)
        except _JobLostError:
            pass
        except DonkeyError as error:
            staged.error = error
        except Exception as error:
            staged.error = wrap_error(error)
        staged.notes = report.notes
    return staged


class _JobLostError(Exception):
    """This share alone has more bad rows than the job tolerates."""


@dataclass(frozen=True)
class _Task:
    order: Order
    rejects: Rejects
    staged: Staged
    file: IO[bytes]

    def pump(self, slurper: FileInput, garglers: list[Gargler]) -> None:
        files = slurper.input_files.shares[slurper.prefix] = self.staged.inputs
        may_lack = slurper.merges_files or slurper.union
        conform = Conform(self.order.source_schema, display(files[0]), may_lack, slurper.prefix)
        with slurp(_Share(slurper, conform), settle=self._save_ledger) as stream:
            for gargler in garglers:
                step = bind_step(gargler, stream.schema)
                infers = not isinstance(step.schema, Schema)
                if (infers and not self.order.may_infer) or (step.finish and not infers):
                    break
                self.staged.infers |= infers
                stream.add(step)
                self.staged.schemas.append(list(stream.schema))
            self.staged.schema = stream.schema
            for batch in stream.map(lambda batch: batch):
                self._save(batch)

    def _save(self, batch: Batch) -> None:
        bad = batch.ledger.bad
        bad[:] = [row.without_cause() for row in bad]
        pickle.dump(batch, self.file, pickle.HIGHEST_PROTOCOL)
        self.staged.rejected += len(bad)
        if self.staged.rejected > self.rejects.tolerated:
            raise _JobLostError

    def _save_ledger(self, ledger: Ledger) -> None:
        self._save(replace(Batch.of(pl.DataFrame(), ""), ledger=ledger))


@dataclass(frozen=True)
class _Share:
    slurper: FileInput
    conform: "Conform"

    @contextmanager
    def open(self) -> Iterator[Source]:
        with open_source(self.slurper) as source:
            yield replace(source, garglers=[self.conform, *source.garglers])


@dataclass(frozen=True)
class Conform:
    """A share may have other columns than all the files would: this matches them by name."""

    whole: Schema
    source: str
    may_lack: bool = False
    """Whether a column that is absent holds nulls, as in JSON, or is an error, as in CSV."""
    prefix: str = "input"

    def bind(self, schema: Schema) -> Step:
        if schema.columns == self.whole.columns:
            return Step(self.whole, lambda batch: batch, pure=True)
        own = dict(zip(self._names(schema), schema, strict=True))
        pairs = [(own.get(column.name), column) for column in self.whole]
        conversions = [
            Conversion(mine, wanted)
            for mine, wanted in pairs
            if mine and mine.dtype != wanted.dtype and not wanted.json
        ]

        def apply(batch: Batch) -> Batch:
            batch = convert_batch(batch, conversions)
            return batch.with_rows(pl.DataFrame([_values(batch, *pair) for pair in pairs]))

        return Step(self.whole, apply, pure=True)

    def _names(self, schema: Schema) -> list[str]:
        """The share's columns, as the whole spells them."""
        columns = GlobColumns(self.prefix, union=self.may_lack)
        columns.add(self.whole.names, "an earlier file")
        return columns.add(schema.names, self.source)


def _values(batch: Batch, mine: Column | None, wanted: Column) -> pl.Series:
    if mine is None:
        return pl.Series(wanted.name, dtype=wanted.dtype).clear(len(batch))
    values = batch.rows[mine.name]
    if wanted.json and not mine.json:
        values = as_json(values, mine).set(values.is_null(), None)
    return values.alias(wanted.name)
