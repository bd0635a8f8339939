"""The parent's side: hand out the files, and read what is staged in the files' order."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from donkey.cache.service import Cache
from donkey.config.filling import Config
from donkey.core.batch import Batch
from donkey.core.errors import ConfigError, DonkeyError, PassingError, describe
from donkey.core.roles import Gargler, Source, Step
from donkey.core.schema import Schema
from donkey.files.archives import PackedFile
from donkey.files.names import is_ordinary
from donkey.files.reading import InputFile, size_of
from donkey.files.staging import writing
from donkey.jobs.cluster.connection import Cluster
from donkey.jobs.cluster.shipping import pack_parts
from donkey.jobs.cluster.worker import Order, Staged, stage
from donkey.jobs.job import Job
from donkey.rejects import Rejects
from donkey.slurpers.base import FileInput

if TYPE_CHECKING:
    from distributed import Client

SHARES_PER_THREAD = 8
LARGEST_SHARE_BYTES = 256 << 20
# Near the end a share is this part of a thread's remaining work, down to this part of the usual.
TAPER = 4


def distribute_job(job: Job, cluster: Cluster, config: Config) -> Job:
    """The same job, with its Slurper and first Garglers on the cluster.

    A step that needs all rows in one place stays in the parent, and so do those after it.
    """
    slurper, keys = job.slurper, job.keys
    if not isinstance(slurper, FileInput) or not is_ordinary(slurper.filename):
        raise ConfigError("a cluster needs files as its input", "Set input.filename to a glob.")
    if slurper.max_rows is not None or slurper.types == "guess":
        option = "types=guess" if slurper.max_rows is None else "max_rows"
        raise ConfigError(
            f"{slurper.prefix}.{option} needs all rows in one place", "Leave out the cluster."
        )
    if job.redaction.is_on:
        raise ConfigError(
            "a job with a mask can't run on a cluster, whose folder would hold the real rows",
            "Leave out the cluster.",
        )
    shared = list(takewhile(lambda step: step.shareable, job.garglers))
    parts = pack_parts((slurper, shared), config.recipes, (*keys.folders, Path.cwd()))
    # Others' workers outlive the job, and would hand its modules to the next one.
    folders = config.modules.folders if cluster.workers else []
    cache = config.service(Cache)
    remote = ClusterSlurper(
        cluster, slurper, shared, parts, folders, keys.secrets(), cache, job.rejects
    )
    return replace(job, slurper=remote, garglers=job.garglers[len(shared) :])


@dataclass(frozen=True)
class ClusterSlurper:
    cluster: Cluster
    local: FileInput
    garglers: Sequence[Gargler]
    parts: bytes
    """Those two, packed for the workers."""
    module_folders: Sequence[Path]
    secrets: set[str]
    cache: Cache
    rejects: Rejects

    @contextmanager
    def open(self) -> Iterator[Source]:
        progress = self.local.progress
        with self.local.open() as source:
            source_schema = source.schema
        progress.total = progress.finished = 0
        files = list(map(_make_absolute, self.local.files()))
        with self._folder() as folder, self.cluster.connect(self.secrets) as client:
            cache = self.cache.dirname.absolute()
            order = Order(
                self.parts,
                self.module_folders,
                source_schema,
                Path(folder),
                cache,
                self.rejects.max,
            )
            threads = self.cluster.workers or sum(client.nthreads().values())
            results = Results(client, order, list(_split_into_shares(files, threads)))
            model = results.model
            if model.schema is None:
                yield Source(source_schema, self._batches(results), garglers=[_AwaitingRows()])
            else:
                rest = self.garglers[len(model.schemas) :]
                yield Source(model.schema, self._batches(results), garglers=rest)

    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        with writing(self.cluster.dirname or Path(tempfile.gettempdir())):
            if self.cluster.dirname:
                self.cluster.dirname.mkdir(parents=True, exist_ok=True)
            return tempfile.TemporaryDirectory("", "donkey-", self.cluster.dirname, True)

    def _batches(self, results: Iterable[Staged]) -> Iterator[Batch]:
        progress = self.local.progress
        for staged in results:
            for note in staged.notes:
                self.local.report.note(note)
            yield from staged.batches()
            if staged.error:
                raise staged.error
            progress.finished += sum(map(size_of, staged.inputs))


class Results:
    """The shares' results in order, as one process would have given them.

    A function's results take their types from all rows, and a share sees only its own. Nearly
    always the shares agree. If not, they are run again, and that step is left to the parent.
    """

    def __init__(self, client: "Client", order: Order, shares: list[list[InputFile]]) -> None:
        self._client, self._order, self._shares = client, order, shares
        self._submit_all(order)

    @cached_property
    def model(self) -> Staged:
        """A share that has the columns of the whole job, or that failed before it had any."""
        first = self._result(0)
        if first.infers and any(s.schema is None or s.schemas != first.schemas for s in self):
            self._client.cancel(self._futures)
            self._submit_all(replace(self._order, may_infer=False))
        return self._result(0)

    def __iter__(self) -> Iterator[Staged]:
        return map(self._result, range(len(self._shares)))

    def _submit_all(self, order: Order) -> None:
        self._futures: list[Any] = [
            self._client.submit(stage, order, share, pure=False, priority=-at)
            for at, share in enumerate(self._shares)
        ]

    def _result(self, at: int) -> Staged:
        try:
            staged: Staged = self._futures[at].result()
        except DonkeyError:
            raise
        except Exception as error:
            raise PassingError(f"the cluster failed: {describe(error)}") from error
        return staged


class _AwaitingRows:
    """Draws the batches of a job that failed before it had columns, so that its fault is raised."""

    def bind(self, schema: Schema) -> Step:
        return Step(lambda: schema, lambda batch: batch)


def _make_absolute(file: InputFile) -> InputFile:
    """A worker has another working directory."""
    if isinstance(file, PackedFile) and isinstance(file.archive, Path):
        return replace(file, archive=file.archive.absolute())
    return file.absolute() if isinstance(file, Path) else file


def _split_into_shares(files: Sequence[InputFile], threads: int) -> Iterator[list[InputFile]]:
    """Runs of neighbouring files. The last are smaller, so that all threads finish together."""
    sizes = list(map(size_of, files))
    left = sum(sizes)
    usual = min(left / (threads * SHARES_PER_THREAD), LARGEST_SHARE_BYTES)
    share, taken = [], 0
    for path, size in zip(files, sizes, strict=True):
        share.append(path)
        taken, left = taken + size, left - size
        if taken > min(usual, max(usual, left / threads) / TAPER):
            yield share
            share, taken = [], 0
    if share:
        yield share
