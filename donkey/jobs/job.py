"""The Job: slurp, gargle, spit. And the commit that follows one Job or several."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from polars.exceptions import PanicException

from donkey.config.keys import Keys
from donkey.core.batch import Ledger
from donkey.core.commit import Commit, Turn
from donkey.core.errors import CommitError, DonkeyError, printable, wrap_error
from donkey.core.null_fields import bind_with_null_fields
from donkey.core.pool import shared_pool
from donkey.core.redaction import Redaction
from donkey.core.report import Report
from donkey.core.roles import Gargler, Slurper, Spitter, Writer
from donkey.core.services import Cleanup, Progress
from donkey.core.stream import Stream, slurp
from donkey.files.services import OutputFiles
from donkey.files.staging import remove_durably
from donkey.jobs.link import log
from donkey.jobs.number_types import NumberTypes
from donkey.jobs.outputs import Encoded, Outputs, View, survey_lists, view_for
from donkey.jobs.signals import Stop, let_ctrl_c_interrupt_reads
from donkey.rejects import Rejects
from donkey.spitters.split import open_writer


@dataclass(frozen=True, kw_only=True)
class Job:
    """Pumps the rows of one Slurper into staged outputs. It commits nothing."""

    slurper: Slurper
    garglers: Sequence[Gargler]
    spitters: Sequence[Spitter]
    keys: Keys
    cleanup: Cleanup
    commit: Commit
    output_files: OutputFiles
    progress: Progress
    redaction: Redaction
    rejects: Rejects
    report: Report

    def run(self, *, alone: bool = True) -> Report:
        """Returns this Job's own counts. They are added to `report` as the rows move."""
        self._refuse_in_doubt()
        self.rejects.reserve()
        self.progress.cut_short = "incremental.column" in self.keys
        counts = Report()
        settle = partial(self._settle, counts)
        with self.cleanup:
            with slurp(self.slurper, self.garglers, settle) as stream:
                self.progress.drawn, self.progress.settled = (lambda: stream.drawn), 0
                self.cleanup.callback(setattr, self.progress, "drawn", int)
                opened = list(map(self._open, self.spitters, self._views(stream)))
                writers = [writer for writer, _ in opened]
                views = [view for _, view in opened]
                outputs = Outputs(writers, views, may_reject=self.rejects.from_output)
                for encoded in stream.map(outputs.encode, outputs.needs, Encoded.size):
                    self._count(counts, Report(written=outputs.write(encoded)))
                    settle(encoded.batch.ledger)
            if alone:  # A share of bad rows is judged over all the Jobs of a commit.
                self.rejects.check(counts.read + counts.added)
            for writer in writers:
                writer.prepare()
            self._count(counts, Report(written=-outputs.dropped, filtered=outputs.dropped))
            if late := outputs.rejected_late():
                self._count(counts, Report(written=-len(late)))
                settle(Ledger(late, is_partial=True))
        if not alone:
            self.output_files.close_prepared()
        return counts

    def _refuse_in_doubt(self) -> None:
        if not self.keys.claim or not self.keys.claim.in_doubt:
            return
        harmful = [spitter.target for spitter in self.spitters if not spitter.idempotent]
        harmful += [gargler.prefix for gargler in self.garglers if not gargler.idempotent]
        if harmful:
            raise CommitError(
                "in doubt: an earlier run was cut off, and may have committed this file's rows",
                f"Running it again could load them twice ({harmful[0]}).",
                "Look at the target. If the rows are missing, put the file back.",
            )

    def _views(self, stream: Stream) -> list[View]:
        survey_lists(stream, self.spitters, self.cleanup)
        numbers = []
        declares_types = any(spitter.declares_types for spitter in self.spitters)
        if declares_types and any(column.spells_numbers for column in stream.schema):
            types = NumberTypes(stream.schema, self.report, self.cleanup)
            stream.add(types.step())
            numbers = types.columns()
        return [view_for(spitter, stream.schema, numbers) for spitter in self.spitters]

    def _open(self, spitter: Spitter, view: View) -> tuple[Writer, View]:
        writer, schema = bind_with_null_fields(partial(open_writer, spitter), view.schema)
        dry_run = self.commit.dry_run
        self.commit.cleanup.push(lambda failure, *_: _abort(writer, bool(failure), dry_run))
        self.commit.enlist(Turn.WRITER, spitter.target, writer)
        return writer, View(schema, view.conversions, schema is not view.schema)

    def _settle(self, counts: Report, ledger: Ledger) -> None:
        self.progress.settled += not ledger.is_partial
        batch = Report(
            read=ledger.read,
            added=ledger.added,
            filtered=ledger.filtered,
            skipped=ledger.skipped,
            rejected=len(ledger.bad),
        )
        self._count(counts, batch)
        self.rejects.add(ledger.bad_in_order())

    def _count(self, counts: Report, more: Report) -> None:
        counts.include(more)
        self.report.include(more)


def _abort(writer: Writer, failed: bool, dry_run: bool) -> None:
    if failed:
        with suppress(Exception):  # It would hide why the job failed.
            writer.abort()
    elif dry_run:
        writer.abort()


@dataclass(frozen=True, kw_only=True)
class UnitOfWork:
    """Commits all that the Jobs run inside it have staged, or nothing."""

    keys: Keys
    commit: Commit
    progress: Progress
    redaction: Redaction
    rejects: Rejects
    report: Report
    stop: Stop

    @contextmanager
    def committing(self) -> Iterator[None]:
        with self.redaction.redacting(self.report.notes), self._committing():
            yield
        about = f"{self.keys.claim.path.name}: " if self.keys.claim else ""
        for line in self.report.summary_lines():
            log.info("%s", printable(about + line))

    @contextmanager
    def _committing(self) -> Iterator[None]:
        commit, report = self.commit, self.report
        report.dry_run, report.targets = commit.dry_run, commit.committed
        started = time.perf_counter()
        let_ctrl_c_interrupt_reads()
        try:
            with shared_pool(), commit.cleanup:
                yield
                self.rejects.close()
                commit.prepare()
                if not commit.dry_run:
                    with self.stop.deferring_interrupts(report):
                        self._commit()
        except DonkeyError as error:
            self._explain(error)
            raise
        except (Exception, PanicException) as error:
            raise self._explain(wrap_error(error)) from error
        except KeyboardInterrupt as interrupt:
            interrupt.report = report  # type: ignore[attr-defined]
            raise
        finally:
            report.seconds = time.perf_counter() - started
            commit.close()
        report.targets = commit.targets

    def _commit(self) -> None:
        if claim := self.keys.claim:
            remove_durably(claim.marker)
        try:
            self.commit.commit()
        except DonkeyError as error:
            # A first commit that was plainly refused, as by a full disk, leaves the file waiting.
            if claim and not claim.in_doubt and not isinstance(error, CommitError):
                with suppress(OSError):
                    claim.marker.touch()
            raise

    def _explain(self, error: DonkeyError) -> DonkeyError:
        error.report = self.report
        error.repeatable = self.progress.repeatable and not self.commit.streamed_to
        if not isinstance(error, CommitError):
            begun = self.report.written or isinstance(error.__cause__, OSError)
            sent = self.commit.streamed_to if begun else ()
            error.add_hint(
                f"What went to {' and '.join(sent)} is incomplete."
                if sent
                else "Nothing was written."
            )
        return error
