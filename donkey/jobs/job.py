"""The Job: slurp, gargle, spit, and then commit."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from polars.exceptions import PanicException

from donkey.core.batch import Ledger
from donkey.core.errors import CommitError, DonkeyError, printable, unforeseen
from donkey.core.report import Report
from donkey.core.roles import Gargler, Slurper, Spitter, Writer
from donkey.core.run import Run, Turn
from donkey.core.schema import Schema
from donkey.core.stream import slurp
from donkey.jobs.committing import commit_all
from donkey.jobs.link import log
from donkey.jobs.outputs import Outputs, unmixing
from donkey.jobs.rejects import Rejects, RejectsFile
from donkey.jobs.signals import let_ctrl_c_interrupt_reads


@dataclass(frozen=True)
class Job:
    slurper: Slurper
    garglers: Sequence[Gargler]
    spitters: Sequence[Spitter]
    rejects: Rejects
    state: Run

    def run(self) -> Report:
        state, report = self.state, self.state.report
        report.dry_run = state.dry_run
        started = time.perf_counter()
        let_ctrl_c_interrupt_reads()
        try:
            with state.cleanup:
                self._refuse_in_doubt()
                self._pump()
                commit_all(state)
        except DonkeyError as error:
            self._explain(error)
            raise
        except (Exception, PanicException) as error:
            raise self._explain(unforeseen(error)) from error
        except KeyboardInterrupt as interrupt:
            interrupt.report = report  # type: ignore[attr-defined]
            raise
        finally:
            report.seconds = time.perf_counter() - started
            state.release()
        report.targets = state.targets
        about = f"{state.claim.path.name}: " if state.claim else ""
        log.info("%s", printable(about + report.summary()))
        return report

    def _refuse_in_doubt(self) -> None:
        if not self.state.claim or not self.state.claim.in_doubt:
            return
        harmful: list[object] = [
            part for part in self.spitters if not getattr(part, "idempotent", False)
        ]
        harmful += [part for part in self.garglers if not getattr(part, "idempotent", True)]
        if harmful:
            raise CommitError(
                "in doubt: an earlier run was cut off, and may have committed this file's rows",
                f"Running it again could load them twice ({type(harmful[0]).__name__}).",
                "Look at the target. If the rows are missing, put the file back.",
            )

    def _pump(self) -> None:
        rejects = self.rejects.open()
        settle = partial(self._settle, rejects)
        with slurp(self.slurper, self.garglers, settle) as stream:
            self.state.progress.drawn = lambda: stream.drawn
            views = [unmixing(stream.schema, spitter) for spitter in self.spitters]
            writers = [self._open(s, v.schema) for s, v in zip(self.spitters, views, strict=True)]
            outputs = Outputs(writers, views)
            for encoded in stream.map(outputs.encode, outputs.needs):
                self.state.report.written += outputs.write(encoded)
                settle(encoded.batch.ledger)
        rejects.close()

    def _open(self, spitter: Spitter, schema: Schema) -> Writer:
        writer = spitter.open(schema)
        self.state.cleanup.push(lambda *fault: self._abort(writer, fault[0]))
        self.state.enlist(Turn.FILE, getattr(writer, "target", type(spitter).__name__), writer)
        return writer

    def _abort(self, writer: Writer, fault: type[BaseException] | None) -> None:
        if fault:
            with suppress(Exception):  # It would hide why the job failed.
                writer.abort()
        elif self.state.dry_run:
            writer.abort()

    def _settle(self, rejects: RejectsFile, ledger: Ledger) -> None:
        report = self.state.report
        self.state.progress.settled += 1
        report.read += ledger.read
        report.added += ledger.added
        report.filtered += ledger.filtered
        report.skipped += ledger.skipped
        report.rejected += len(ledger.bad)
        rejects.add(ledger.bad_in_order())

    def _explain(self, error: DonkeyError) -> DonkeyError:
        error.report = self.state.report
        error.repeatable = self.state.repeatable
        if not isinstance(error, CommitError):
            begun = self.state.report.written or isinstance(error.__cause__, OSError)
            sent = self.state.streamed_to if begun else ()
            error.add_hint(
                f"What went to {' and '.join(sent)} is incomplete."
                if sent
                else "Nothing was written."
            )
        return error
