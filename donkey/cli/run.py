"""`donkey run`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import click

from donkey.cli.jobs import jobs_argument, launched, set_option, specification_of
from donkey.cli.messages import errors_explained, verbosity_options
from donkey.core.report import Report
from donkey.files.staging import open_output


@click.command()
@jobs_argument
@set_option
@click.option("--dry-run", is_flag=True, help="Read, transform and render, but change nothing.")
@click.option(
    "--report",
    "report_file",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Write the counts as JSON, also if the job fails.",
)
@verbosity_options
def run(
    jobs: tuple[str, ...],
    settings: tuple[str, ...],
    dry_run: bool,
    report_file: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Run a job.

    JOB is a properties file (as given, else under properties/) or module:SpecificationClass.
    Later ones override earlier ones.

    \b
    Example:
      donkey run csv2sql.properties --set input.filename=staff.csv
    """
    with errors_explained(verbose), _reported(report_file) as reports:
        reports.append(launched(specification_of(jobs, settings), quiet=quiet, dry_run=dry_run))


@contextmanager
def _reported(path: Path | None) -> Iterator[list[Report]]:
    """The file is opened first, so that a wrong path shows before the job commits."""
    file = open_output(path) if path else None
    reports: list[Report] = []
    failure = None
    try:
        yield reports
    except BaseException as error:
        reports.append(getattr(error, "report", None) or Report())
        failure = str(error) or "interrupted"
        raise
    finally:
        if file:
            counts = {**asdict(reports[0]), "error": failure}
            file.stream.write(json.dumps(counts, indent=2).encode() + b"\n")
            file.prepare()
            file.commit()
