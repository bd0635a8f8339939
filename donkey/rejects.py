"""How many bad rows a job tolerates, and the file that they land in."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

from donkey.config.keys import Keys
from donkey.config.values import Limit
from donkey.core.batch import BadRow
from donkey.core.commit import Commit, Turn
from donkey.core.paths import display
from donkey.core.redaction import Redaction
from donkey.core.report import Report
from donkey.core.secrets import hide_echoed, scrub_text
from donkey.core.services import Progress, Service, injected
from donkey.files.names import REJECTS_ENDING, is_ordinary, refuse_misleading_name
from donkey.files.reading import open_input
from donkey.files.services import OutputFiles
from donkey.files.staging import DirectFile, open_output, writing
from donkey.formats.csv.formulas import as_plain_text

HEADER = b"source,line,reason,row\n"


@dataclass(eq=False, kw_only=True)
class Rejects(Service):
    """Writes bad rows to a file and carries on, up to a limit. Without it, one fails the job."""

    max: str = "0"
    """How many bad rows to allow: a number (`10`) or a percentage (`0.5%`)."""
    filename: Path | None = None
    """The file for bad rows. Default: `JOB.rejects.csv`, beside the output if that is a file."""
    append: bool | None = None
    """Append to the file. Default: only if the input will not be read again."""
    from_output: bool = True
    """Also tolerate the rows that an output refuses, such as one with a duplicate key."""
    keys: Keys = field(default_factory=Keys)
    commit: Commit = injected(Commit)
    output_files: OutputFiles = injected(OutputFiles)
    progress: Progress = injected(Progress)
    redaction: Redaction = injected(Redaction)
    report: Report = injected(Report)

    def __post_init__(self) -> None:
        self._limit = Limit(self.max, "rejects.max")
        if self.filename:
            refuse_misleading_name(self.filename, "rejects.filename")
        self._count = 0
        self._earlier = Counter[bytes]()
        """The fingerprints of the rows that earlier runs left in the file."""
        self._first: BadRow | None = None
        self._file: DirectFile | None = None

    @property
    def tolerated(self) -> float:
        """With more bad rows than these yet to come the job is lost, so a search may stop."""
        return float(self._limit.allowed(None)) - self._count

    @cached_property
    def path(self) -> Path:
        folder = self.output_files.folder or Path()
        path = self.filename or folder / f"{self.keys.name}{REJECTS_ENDING}"
        return self.output_files.final_path(path)

    def reserve(self) -> None:
        """Call it once the Spitters are built, since the file goes beside theirs."""
        self.output_files.reserve(self.path, "rejects")

    def add(self, rows: Sequence[BadRow]) -> None:
        if not rows:
            return
        if self.progress.table_count > 1:
            rows = [_with_table(row, self.progress.table) for row in rows]
        self._first = self._first or rows[0]
        self._count += len(rows)
        self.check(None)
        file = self._file or self._open()
        # A reason may quote the exception of a user's function, which may quote a password.
        secrets = self.keys.secrets()
        cells = [
            (
                row.source,
                str(row.line),
                scrub_text(row.reason, secrets) if secrets else row.reason,
                hide_echoed(row.text, secrets),
            )
            for row in map(self.redaction.redact_row, rows)
        ]
        with writing(file.name):
            file.stream.writelines(filter(self._is_new, _to_records(cells)))

    def check(self, rows: int | None) -> None:
        """Fail if too many are bad. A share is judged once the number of `rows` is known."""
        if self._first is None or self._count <= self._limit.allowed(rows):
            return
        error = self._first.error()
        if self.max == "0":
            error.add_hint("To set bad rows aside and write the rest, set rejects.max.")
        else:
            error.add_hint(
                f"This is the first of {self._count:,} bad rows{'' if rows else ' so far'},"
                f" which is more than rejects.max={self.max}."
            )
        raise error

    def close(self) -> None:
        """After the last row of the last Job."""
        self.check(self.report.read + self.report.added)
        if self._file:
            self.report.rejects_file = None if self.commit.dry_run else self._file.name
        elif self.max != "0" and self.path.is_file():
            self.report.note(f"{display(self.path)} is from an earlier run")

    def _open(self) -> DirectFile:
        self._file = file = open_output(self.path, dry_run=self.commit.dry_run)
        self.commit.cleanup.callback(file.abort)
        self.commit.enlist(Turn.FILE, file.name, file)
        # A row that has reached the cache may be filtered out as seen when it comes again.
        is_last_chance = not self.progress.repeatable or self.commit.has(Turn.CACHE)
        append = is_last_chance if self.append is None else self.append
        has_rows = is_ordinary(self.path) and self.path.exists() and self.path.stat().st_size
        with writing(file.name):
            if append and has_rows:
                self._copy_earlier_rows(file)
            else:
                file.stream.write(HEADER)
        return file

    def _copy_earlier_rows(self, file: DirectFile) -> None:
        with open_input(self.path) as old:
            record, quotes = [], 0
            for line in old:
                record.append(line.removesuffix(b"\n") + b"\n")
                file.stream.write(record[-1])
                if (quotes := quotes + line.count(b'"')) % 2 == 0:  # Else it ends inside a cell.
                    self._earlier[_fingerprint(b"".join(record))] += 1
                    record = []

    def _is_new(self, record: bytes) -> bool:
        """A bad row past the watermark is read by every run, and is kept only once."""
        if self.redaction.is_on:  # Without their text, different rows look alike.
            return True
        if self._earlier and self._earlier[fingerprint := _fingerprint(record)] > 0:
            self._earlier[fingerprint] -= 1
            return False
        return True


def keeping_rejects(keys: Keys) -> Keys:
    """For a link whose job may not read a row again, so that the file holds its only trace."""
    return keys if "rejects.append" in keys else keys.changed({"rejects.append": True})


def _with_table(row: BadRow, table: str) -> BadRow:
    return row if row.source == table else replace(row, source=f"{table}: {row.source}")


def _fingerprint(record: bytes) -> bytes:
    """Of the reason and the row, since a query's row has another number in each run."""
    return blake2b(record.split(b'","', 2)[-1], digest_size=16).digest()


def _to_records(rows: Iterable[Sequence[str]]) -> Iterator[bytes]:
    for row in rows:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerow(map(as_plain_text, row))
        yield text.getvalue().encode(errors="backslashreplace")
