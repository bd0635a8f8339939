"""A worker's task: slurp and gargle a share of the files, and stage the batches."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import polars as pl

from donkey.core.batch import Batch, Ledger
from donkey.core.errors import ConfigError, DonkeyError, describe
from donkey.core.origin import Origin
from donkey.core.paths import display
from donkey.core.roles import Gargler, Source, Step
from donkey.core.run import Run
from donkey.core.schema import Schema
from donkey.core.stream import slurp
from donkey.jobs.cluster.conforming import Conform
from donkey.jobs.cluster.shipping import unpacked
from donkey.slurpers.base import FileInput


@dataclass(frozen=True)
class Order:
    """What every task of one job is given."""

    parts: bytes
    source_schema: Schema
    folder: Path
    cache_folder: Path
    most_rejects: float


@dataclass
class Staged:
    """What one try at a task left. A task that runs twice leaves two files, and one is read."""

    inputs: list[Path]
    file: Path
    working_directory: Path
    schema: Schema | None = None
    rows: int = 0
    rejected: int = 0
    notes: list[str] = field(default_factory=list)
    error: DonkeyError | None = None
    """What ended it early. The parent raises it in its turn, after the batches before it."""

    def batches(self) -> Iterator[Batch]:
        """Read them back, with their sources named as this process would name them."""
        with self.file.open("rb") as file:
            while file.peek(1):
                batch: Batch = pickle.load(file)
                origin = _Renamed(batch.origin, self.working_directory)
                bad = batch.ledger.bad
                bad[:] = [replace(row, source=origin.name(row.source)) for row in bad]
                yield replace(batch, origin=origin)
        self.file.unlink()


@dataclass(frozen=True)
class _Renamed:
    origin: Origin
    folder: Path

    @property
    def unit(self) -> str:
        return self.origin.unit

    def name(self, source: str) -> str:
        return display(self.folder / source)

    def locate(self, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
        sources, lines = self.origin.locate(ids)
        return pl.Series(list(map(self.name, sources))), lines

    def texts(self, ids: pl.Series) -> list[str]:
        return self.origin.texts(ids)


def stage(order: Order, files: list[Path]) -> Staged:
    if not order.folder.is_dir():
        raise ConfigError(
            f"a worker can't reach {order.folder.parent}",
            "Set cluster.dirname to a folder that every machine shares.",
        )
    run = Run(cache_folder=order.cache_folder, most_rejects=order.most_rejects)
    with tempfile.NamedTemporaryFile(dir=order.folder, delete=False) as file, run.cleanup:
        staged = Staged(files, Path(file.name), Path.cwd(), notes=run.report.notes)
        try:
            _pump(order, files, run, staged, file)
        except _JobLostError:
            pass
        except DonkeyError as error:
            staged.error = error
        except Exception as error:
            staged.error = DonkeyError(describe(error))
    return staged


def _pump(order: Order, files: list[Path], run: Run, staged: Staged, file: IO[bytes]) -> None:
    def save(batch: Batch) -> None:
        # A user's exception may not survive the journey; its words are in the reason.
        bad = batch.ledger.bad
        bad[:] = [replace(row, fault=replace(row.fault, cause=None)) for row in bad]
        pickle.dump(batch, file, pickle.HIGHEST_PROTOCOL)
        staged.rows += len(batch)
        staged.rejected += len(bad)
        if staged.rejected > order.most_rejects:
            raise _JobLostError

    def save_ledger(ledger: Ledger) -> None:
        save(replace(Batch.of(pl.DataFrame(), ""), ledger=ledger))

    slurper, garglers = unpacked(order.parts, run)
    run.shares[slurper.prefix] = files
    share = _Share(slurper, Conform(order.source_schema, display(files[0]), slurper.merges_files))
    with slurp(share, map(_Shareable, garglers), save_ledger) as stream:
        staged.schema = stream.schema
        for batch in stream.map(lambda batch: batch):
            save(batch)


class _JobLostError(Exception):
    """This share alone has more bad rows than the job tolerates."""


@dataclass(frozen=True)
class _Share:
    slurper: FileInput
    conform: Conform

    @contextmanager
    def open(self) -> Iterator[Source]:
        with self.slurper.open() as source:
            yield replace(source, garglers=[self.conform, *source.garglers])


@dataclass(frozen=True)
class _Shareable:
    gargler: Gargler

    def bind(self, schema: Schema) -> Step:
        step = self.gargler.bind(schema)
        if step.finish:
            raise ConfigError(
                f"{type(self.gargler).__name__} adds rows at the end, so it needs all rows",
                "Give its class `shareable = False`: it then runs in the parent.",
            )
        return step
