"""The parent's side: hand out the files, and read what is staged in the files' order."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, takewhile, tee
from pathlib import Path

from donkey.config.keys import Keys
from donkey.core.batch import Batch
from donkey.core.errors import ConfigError, DonkeyError, PassingError, describe
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import Schema
from donkey.files.names import is_ordinary
from donkey.jobs.cluster.conforming import Conform
from donkey.jobs.cluster.connection import Cluster
from donkey.jobs.cluster.shipping import Recipes, packed
from donkey.jobs.cluster.staging import Order, Staged, stage
from donkey.jobs.job import Job
from donkey.slurpers.base import FileInput

SHARES_PER_THREAD = 8
LARGEST_SHARE_BYTES = 256 << 20


def spread(job: Job, cluster: Cluster, keys: Keys, recipes: Recipes) -> Job:
    """The same job, with its Slurper and first Garglers on the cluster.

    A step that needs all rows in one place stays in the parent, and so do those after it.
    """
    slurper = job.slurper
    if not isinstance(slurper, FileInput) or not is_ordinary(slurper.filename):
        raise ConfigError("a cluster shares out files", "Set input.filename to a glob.")
    if slurper.max_rows is not None:
        raise ConfigError(
            f"{slurper.prefix}.max_rows needs all rows in one place", "Leave out the cluster."
        )
    shared = list(takewhile(lambda step: getattr(step, "shareable", True), job.garglers))
    parts = packed((slurper, shared), recipes, (*keys.folders, Path.cwd()))
    remote = ClusterSlurper(cluster, slurper, parts, keys.secrets())
    return replace(job, slurper=remote, garglers=job.garglers[len(shared) :])


@dataclass(frozen=True)
class ClusterSlurper:
    cluster: Cluster
    local: FileInput
    parts: bytes
    secrets: set[str]

    @contextmanager
    def open(self) -> Iterator[Source]:
        run = self.local.run
        with self.local.open() as source:
            source_schema = source.schema
        run.progress.total = run.progress.finished = 0
        files = [path.absolute() for path in self.local.files()]
        with self._folder() as folder, self.cluster.connect(self.secrets) as client:
            order = Order(
                self.parts,
                source_schema,
                Path(folder),
                run.cache_folder.absolute(),
                run.most_rejects,
            )
            threads = self.cluster.workers or sum(client.nthreads().values())
            shares = _shares(files, threads * SHARES_PER_THREAD)
            futures = [
                client.submit(stage, order, share, pure=False, priority=-number)
                for number, share in enumerate(shares)
            ]
            results, again = tee(map(_result, futures))
            schema = _schema(results) or source_schema
            yield Source(schema, self._batches(again, schema))

    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        if self.cluster.dirname:
            self.cluster.dirname.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory("", "donkey-", self.cluster.dirname, True)

    def _batches(self, results: Iterator[Staged], schema: Schema) -> Iterator[Batch]:
        run = self.local.run
        for staged in results:
            for note in staged.notes:
                run.note(note)
            conform = Conform(schema, display(staged.inputs[0]))
            step = conform.bind(staged.schema) if staged.schema and staged.rows else None
            for batch in staged.batches():
                yield step.apply(batch) if step and batch else batch
            if staged.error:
                raise staged.error
            run.progress.finished += sum(path.stat().st_size for path in staged.inputs)


def _result(future: "Future[Staged]") -> Staged:
    try:
        return future.result()
    except DonkeyError:
        raise
    except Exception as error:
        raise PassingError(f"the cluster failed: {describe(error)}") from error


def _schema(results: Iterator[Staged]) -> Schema | None:
    """That of the first share with rows: a Transformer's first rows fix it, as in one process."""
    schema = None
    for staged in results:
        schema = staged.schema or schema
        if staged.rows:
            break
        if staged.error:
            raise staged.error
    return schema


def _shares(files: Sequence[Path], wanted: int) -> list[list[Path]]:
    """Runs of neighbouring files, of about equal size."""
    ends = list(accumulate(path.stat().st_size for path in files))
    size = max(1, min(ends[-1] // wanted, LARGEST_SHARE_BYTES))
    starts = dict(zip(files, [0, *ends], strict=False))
    return [list(share) for _, share in groupby(files, lambda path: starts[path] // size)]
