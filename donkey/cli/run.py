"""`donkey run`."""

from pathlib import Path

import click

from donkey.cli.jobs import jobs_argument, launch_with_log, set_option
from donkey.cli.messages import explaining_errors, verbosity_options
from donkey.cli.reporting import dry_run_option, keep_report_apart, report_option, reporting
from donkey.cli.steps import load_whole_job


@click.command()
@jobs_argument
@set_option
@dry_run_option
@report_option
@verbosity_options
def run(
    jobs: tuple[str, ...],
    settings: tuple[str, ...],
    dry_run: bool,
    report_file: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Run a job file.

    JOB is a .properties file, which is also looked for in properties/. It can also be - for stdin,
    or a Specification as module:Class. Later jobs override earlier ones.
    With no JOB, the --set keys are the whole job.

    \b
    Example:
      donkey run csv2sql.properties --set input.filename=staff.csv
    """
    with explaining_errors(verbose), reporting(report_file) as reports:
        specification = load_whole_job(jobs, settings)
        keep_report_apart(report_file, map(Path, jobs), specification.keys())
        reports.append(launch_with_log(specification, quiet=quiet, dry_run=dry_run))
