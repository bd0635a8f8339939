"""`--report` and `--dry-run`, for the commands that launch a job."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from donkey.core.differences import Differences
from donkey.core.errors import ConfigError, DonkeyError
from donkey.core.paths import display, was_url
from donkey.core.report import Report
from donkey.core.secrets import scrub_text
from donkey.files.names import is_ordinary
from donkey.files.staging import DirectFile, open_output, writing

if TYPE_CHECKING:
    from donkey.config.keys import Keys


dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Check every row, but change nothing."
)
report_option = click.option(
    "--report",
    "report_file",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Write the counts as JSON, even if the job fails.",
)


class _ReportInTheWayError(ConfigError):
    """The one failure that is not written to the report."""


def keep_report_apart(
    report: Path | None, files: Iterable[Path], keys: "Keys | None" = None
) -> None:
    from donkey.config.filling import own_files

    if report is None:
        return
    named = [*files, *(own_files(keys) if keys else ())]
    if is_ordinary(report) and os.path.realpath(report) in map(os.path.realpath, named):
        raise _ReportInTheWayError(
            f"--report would overwrite {display(report)}, which the job uses",
            "Give the report its own name.",
        )


@contextmanager
def reporting(path: Path | None) -> Iterator[list[Report | Differences]]:
    """The file is opened first, so that a wrong path shows before the job commits."""
    if path and was_url(str(path)):
        raise ConfigError("--report: the file must be on this machine")
    file = open_output(path) if path else None
    reports: list[Report | Differences] = []
    try:
        yield reports
    except BaseException as error:
        if file and isinstance(error, _ReportInTheWayError):
            file.abort()
        elif file:
            with suppress(DonkeyError):  # It would hide why the job failed.
                report = getattr(error, "report", None) or Report()
                _write(file, report, scrub_text(str(error)) or "interrupted")
        raise
    if file:
        try:
            _write(file, reports[0] if reports else Report(), None)
        except DonkeyError as error:
            error.add_hint("The job itself is done: only its report is missing.")
            raise


def _write(file: DirectFile, report: Report | Differences, failure: str | None) -> None:
    text = json.dumps({**asdict(report), "error": failure}, indent=2)
    try:
        with writing(file.name):
            file.stream.write(f"{text}\n".encode())
            file.prepare()
            file.commit()
    finally:
        file.abort()
