"""One pass over the whole input: what its columns may be, and what reader or target refuses."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from donkey.config.loading import from_mapping
from donkey.core.batch import BadRow, Batch, Ledger
from donkey.core.roles import Slurper
from donkey.core.schema import Schema
from donkey.core.stream import slurp
from donkey.guessing.target import takes_any_text, valid_column_names
from donkey.jobs.job import Job
from donkey.jobs.outputs import Encoded, Outputs
from donkey.launch.assembly import Assembly
from donkey.sniffing.footer import FooterFault
from donkey.spitters.script import ScriptSpitter
from donkey.sql.dialects import dialect_named
from donkey.types.inference.candidates import Candidates
from donkey.types.inference.numbers import Marks
from donkey.types.inference.proposals import open_marks


@dataclass
class Survey:
    slurper: Slurper
    schema: Schema
    marks: list[Marks]
    """Those that the job's keys leave open."""
    candidates: list[Candidates]
    """For each column of text that has no type yet."""
    names: dict[str, str]
    """Each column's name in the target."""
    notes: list[str]
    rows: int = 0
    bad: int = 0
    first_bad: BadRow | None = None
    last: Batch | None = None
    """The last good row."""
    refused: set[str] = field(default_factory=set)
    """The columns, as the target names them, of which it refused a value."""
    footer: FooterFault | None = None
    """That of the first row of a total or of closing notes, which are not counted."""

    def count(self, ledger: Ledger) -> None:
        if ledger.bad and isinstance(fault := ledger.bad[0].fault, FooterFault):
            self.footer = self.footer or fault
            return
        self.rows += ledger.read
        self.bad += len(ledger.bad)
        self.first_bad = self.first_bad or next(iter(ledger.bad_in_order()), None)


def build_job(values: Mapping[str, str]) -> Job:
    """The job of these keys, which will change nothing."""
    assembly = Assembly(dry_run=True)
    return assembly.job(assembly.open(from_mapping(values)))


def survey_input(values: Mapping[str, str]) -> Survey:
    """Rehearse the job. A database is not asked: a script in its dialect stands in for it."""
    job = build_job(values)
    # A Gargler may need the types that are yet to be found, so what follows one is not rehearsed.
    spitters: list[Any] = [] if job.garglers else list(job.spitters)
    spitters = [spitter.stand_in() for spitter in spitters]
    with job.commit.cleanup as cleanup, job.cleanup, slurp(job.slurper) as stream:
        schema, typed = stream.schema, from_mapping(values).under("input.type")
        marks = open_marks(schema, typed, "input.decimal" in values)
        names = {name: name for name in schema.names}
        if scripted := len(spitters) == 1 and isinstance(spitters[0], ScriptSpitter):
            names = valid_column_names(schema.names, dialect_named(spitters[0].dialect))
        candidates = [Candidates(column, marks) for column in schema if column.untyped]
        survey = Survey(job.slurper, schema, marks, candidates, names, job.report.notes)
        renamed = Schema((replace(c, name=names[c.name]) for c in schema), schema.notes)
        writers = [spitter.open(renamed) for spitter in spitters]
        for writer in writers:
            cleanup.callback(writer.abort)
        plain = len(candidates) == len(schema) and takes_any_text(values)
        outputs = Outputs([] if plain else writers)
        for last, encoded in stream.map(partial(_examine_batch, survey, outputs)):
            if not (scripted and encoded.forms):  # A script refuses only as it encodes.
                outputs.write(encoded)
            survey.count(encoded.batch.ledger)
            survey.last = last or survey.last
    return survey


def _examine_batch(survey: Survey, outputs: Outputs, batch: Batch) -> tuple[Batch, Encoded]:
    last = batch.slice(-1)
    if batch:
        for candidates in survey.candidates:
            candidates.see(batch.rows.get_column(candidates.name).alias(""))
        if new := {old: name for old, name in survey.names.items() if old != name}:
            batch = batch.with_rows(batch.rows.rename(new))
    malformed = len(batch.ledger.bad)
    encoded = outputs.encode(batch)
    survey.refused.update(row.fault.column or "" for row in batch.ledger.bad[malformed:])
    return last, encoded
