"""How many bad rows a job tolerates, and the file that they land in."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from donkey.core.batch import BadRow
from donkey.core.limits import Limit
from donkey.core.paths import display
from donkey.core.run import Run, Turn
from donkey.core.secrets import scrubbed
from donkey.files.names import REJECTS_ENDING, is_ordinary, own_name
from donkey.files.staging import DirectFile, open_output, writing
from donkey.formats.spreadsheets import as_plain_text

HEADER = b"source,line,reason,row\n"


@dataclass(frozen=True, kw_only=True)
class Rejects:
    """Sets bad rows aside in a file, up to a limit. Without it, the first fails the job."""

    max: str = "0"
    """How many bad rows are tolerated: a number (`10`) or a share (`0.5%`)."""
    filename: Path | None = None
    """Where tolerated rows go. Default: `JOB.rejects.csv`, beside the output if that is a file."""
    run: Run = field(default_factory=Run, repr=False)

    def __post_init__(self) -> None:
        self.allowed(None)

    @property
    def path(self) -> Path:
        folder = next((path.parent for path in self.run.outputs if is_ordinary(path)), Path())
        path = self.filename or folder / f"{self.run.name}{REJECTS_ENDING}"
        return own_name(path, self.run.claim) if self.run.claim else path

    def allowed(self, rows: int | None) -> float | Fraction:
        return Limit(self.max, "rejects.max").allowed(rows)

    def open(self) -> "RejectsFile":
        path = self.path
        self.run.will_write(path)
        self.run.most_rejects = float(self.allowed(None))
        return RejectsFile(self, path)


class RejectsFile:
    """Staged at the first bad row, and committed with the outputs."""

    def __init__(self, rejects: Rejects, path: Path) -> None:
        self._rejects = rejects
        self._run = rejects.run
        self._path = path
        self._file: DirectFile | None = None
        self._first: BadRow | None = None

    def add(self, rows: Sequence[BadRow]) -> None:
        if not rows:
            return
        self._first = self._first or rows[0]
        self._judge(None)
        if self._file is None:
            self._file = open_output(self._path, dry_run=self._run.dry_run)
            self._run.cleanup.callback(self._file.abort)
            self._file.stream.write(HEADER)
        cells = [(row.source, str(row.line), self._reason(row), row.text) for row in rows]
        with writing(self._file.name):
            self._file.stream.write(_lines(cells))

    def close(self) -> None:
        report = self._run.report
        self._judge(report.read + report.added)
        if self._file:
            self._run.enlist(Turn.FILE, self._file.name, self._file)
            report.rejects_file = None if self._run.dry_run else self._file.name
        elif self._rejects.max != "0" and self._path.is_file():
            self._run.note(f"{display(self._path)} is from an earlier run")

    def _reason(self, row: BadRow) -> str:
        """It may quote the exception of a user's function, which may quote a password."""
        return scrubbed(row.reason, self._run.secrets) if self._run.secrets else row.reason

    def _judge(self, rows: int | None) -> None:
        rejected = self._run.report.rejected
        if self._first is None or rejected <= self._rejects.allowed(rows):
            return
        error = self._first.error()
        if self._rejects.max == "0":
            error.add_hint("To set bad rows aside and write the rest, set rejects.max.")
        else:
            error.add_hint(
                f"This is the first of {rejected:,} bad rows{'' if rows else ' so far'},"
                f" which is more than rejects.max={self._rejects.max}."
            )
        raise error


def _lines(rows: Sequence[Sequence[str]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerows([as_plain_text(cell) for cell in row] for row in rows)
    return text.getvalue().encode(errors="backslashreplace")
