"""`input.types=guess`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property

from donkey.core.batch import Batch
from donkey.core.report import Report
from donkey.core.roles import Step
from donkey.core.schema import Schema, drop_name, match_name
from donkey.core.services import Progress
from donkey.files.spooling import BatchSpool
from donkey.slurpers.shaping import Types
from donkey.types.inference.candidates import Candidates
from donkey.types.inference.proposals import open_marks, propose_types


@dataclass
class GuessedTypes:
    """Any row may rule a type out, so all of them wait on disk until the last has been seen."""

    stated: Types
    only: Sequence[str] | None
    quoted: bool
    prefer_double: bool
    progress: Progress
    report: Report
    cleanup: ExitStack

    def bind(self, schema: Schema) -> Step:
        self._schema = schema
        self._marks = open_marks(schema, self.stated.types, self.stated.spelling.decimal != ".")
        wanted = (c for c in schema if self.only is None or match_name(c.name, self.only))
        self._columns = [Candidates(column, self._marks) for column in wanted if column.untyped]
        if not self._columns:
            return Step(schema, lambda batch: batch, pure=True, needs=lambda wanted: wanted)
        self._spool = self.cleanup.enter_context(closing(BatchSpool[None]()))
        return Step(
            lambda: self._typing.schema,  # type: ignore[arg-type, return-value]
            lambda batch: self._spool.hold(batch, None),
            finish=self._release,
            before=Step(schema, self._examine, pure=True),
        )

    def _examine(self, batch: Batch) -> Batch:
        for column in self._columns:
            column.see(drop_name(batch.rows.get_column(column.name)))
        return batch

    def _release(self, _rejected: int) -> Iterator[Batch]:
        return (self._typing.apply(batch) for batch, _ in self._spool.release())

    @cached_property
    def _typing(self) -> Step:
        marks, proposals = propose_types(
            self._columns, self._marks, quoted=self.quoted, prefer_double=self.prefer_double
        )
        types = {}
        formats = {c.name: c.spelling.format for c in self._schema if c.spelling.format}
        for column, proposal in proposals.items():
            name, keys = column.name, proposal.readings[0]
            if not proposal.doubt:
                types[name] = keys[f"input.type.{name}"]
                if found := keys.get(f"input.format.{name}"):
                    formats[name] = found
            elif not self.quoted:
                table = f"{self.progress.table}: " if self.progress.table_count > 1 else ""
                self.report.note(f"{table}{name} stays text: it {proposal.doubt}")
        spelling = replace(self.stated.spelling, decimal=marks.decimal, thousands=marks.thousands)
        return Types(types, formats, self.stated.roundings, spelling).bind(self._schema)
