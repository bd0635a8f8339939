"""A job's first rows, and what each part would do with them. No output is opened."""

import io
import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice

import polars as pl

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.batch import BadRow, Batch, Ledger
from donkey.core.errors import list_some
from donkey.core.roles import Spitter
from donkey.core.schema import Schema
from donkey.core.stream import slurp
from donkey.jobs.job import Job
from donkey.jobs.outputs import survey_lists
from donkey.launch.assembly import Assembly
from donkey.launch.specification import Specification
from donkey.launch.trebuchet import donkey_errors
from donkey.slurpers.base import Input
from donkey.spitters.base import FileOutput
from donkey.spitters.split import open_writer
from donkey.spitters.text import TextOutput

# Enough for a filter to let some rows through, and few enough to be instant.
MOST_ROWS_READ = 1_000
MOST_TABLES = 20


@dataclass
class Preview:
    stages: list[tuple[str, Schema]] = field(default_factory=list)
    """The columns after the Slurper and after each Gargler."""
    rows: pl.DataFrame = field(default_factory=pl.DataFrame)
    read: int = 0
    bad: list[BadRow] = field(default_factory=list)
    outputs: list[tuple[str, str | None]] = field(default_factory=list)
    """Each target, and the text that it would get, if it is text."""
    notes: list[str] = field(default_factory=list)
    tables: dict[str, "Preview"] = field(default_factory=dict)
    """For a job of several tables, that of each. Only `notes` is then filled beside it."""


def make_preview(specification: Specification, rows: int) -> Preview:
    keys = specification.keys()
    with donkey_errors(keys), closing(Assembly(specification.wirer, dry_run=True)) as assembly:
        keys = keys.changed({f"cluster.{key}": None for key in keys.under("cluster")})
        keys = _pick_watched_file(assembly.open(keys))
        if "tables" in keys:
            return _preview_tables(assembly, keys, rows)
        if (job := assembly.job(keys)).redaction.is_on:
            from donkey.jobs.tables.plan import plan_job

            plan_job(job)
        return _preview_job(job, rows)


def _preview_tables(assembly: Assembly, keys: Keys, rows: int) -> Preview:
    from donkey.jobs.tables.picking import split_tables
    from donkey.jobs.tables.plan import plan_tables
    from donkey.sql.service import Databases

    preview = Preview()
    by_table = split_tables(keys, Databases(), preview.notes.append)
    assembly.dna(keys)
    jobs = {name: assembly.check(own) for name, own in by_table.items()}
    assembly.refuse_unread_keys()
    with next(iter(jobs.values())).redaction.redacting(preview.notes):
        plan_tables(keys, jobs)
    for name in islice(jobs, MOST_TABLES):
        preview.tables[name] = _preview_job(jobs[name], rows)
    if others := list(jobs)[MOST_TABLES:]:
        preview.notes.append(f"not shown: {list_some(others)}")
    return preview


def _pick_watched_file(keys: Keys) -> Keys:
    if "watch.dirname" not in keys:
        return keys
    from donkey.jobs.watcher import Watcher

    config = Config(keys)
    watcher = config.fill(Watcher, "watch", delegate=None)
    return watcher.next_file(keys) if watcher else keys


def _preview_job(job: Job, wanted: int) -> Preview:
    preview, slurper = Preview(notes=job.report.notes), job.slurper
    if isinstance(slurper, Input):
        limit = max(wanted, MOST_ROWS_READ)
        slurper = replace(slurper, max_rows=min(slurper.max_rows or limit, limit))
    ledgers: list[Ledger] = []
    with (
        job.redaction.redacting(preview.notes),
        job.commit.cleanup,
        job.cleanup,
        slurp(slurper, settle=ledgers.append) as stream,
    ):
        preview.stages.append(("input", stream.schema))
        for gargler in job.garglers:
            stream.through(gargler)
            preview.stages.append((gargler.prefix, stream.schema))
        survey_lists(stream, job.spitters, job.cleanup)
        batches = _take_rows(stream, wanted)
        preview.outputs = [
            output for s in job.spitters for output in _rehearse(s, stream.schema, batches)
        ]
    frames = [batch.rows for batch in batches]
    preview.rows = pl.concat(frames) if frames else pl.DataFrame(schema=stream.schema.dtypes)
    preview.read = sum(ledger.read for ledger in ledgers)
    preview.bad = [job.redaction.redact_row(r) for each in ledgers for r in each.bad_in_order()]
    return preview


def _take_rows(batches: Iterable[Batch], wanted: int) -> list[Batch]:
    taken = []
    for batch in batches:
        taken.append(batch.slice(0, wanted))
        if (wanted := wanted - len(batch)) <= 0:
            break
    return taken


def _rehearse(
    spitter: Spitter, schema: Schema, batches: list[Batch]
) -> list[tuple[str, str | None]]:
    target, writing = spitter.target, spitter.stand_in()
    if not isinstance(writing, FileOutput):
        return [(target, None)]
    writing.output_files.captured = captured = dict[str, io.BytesIO]()
    writer = open_writer(writing, schema)
    for batch in batches:
        writer.write(batch)
    writer.prepare()
    if writing.binary:
        return [(name, None) for name in captured or [target]]
    encoding = writing.encoding if isinstance(writing, TextOutput) else "utf-8"
    texts = {name: data.getvalue().decode(encoding, "replace") for name, data in captured.items()}
    if writing is spitter:
        return list(texts.items())
    # Nobody is to run the script that stands in for a database.
    return [(target, re.sub(r"\A-- Run with.*\n", "", text)) for text in texts.values()]
