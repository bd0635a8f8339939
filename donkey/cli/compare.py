"""`donkey compare`."""

import signal
import sys
from pathlib import Path

import click

from donkey.cli.copy import PLACE
from donkey.cli.jobs import parse_settings, set_option, suggesting_set, table_option
from donkey.cli.messages import explaining_errors, verbosity_options
from donkey.cli.progress import show_progress
from donkey.cli.reporting import keep_report_apart, report_option, reporting
from donkey.core.errors import printable

DIFFERENT = 1
TROUBLE = 2


@click.command()
@click.argument("source", type=PLACE)
@click.argument("target", type=PLACE)
@table_option
@click.option(
    "--keys",
    metavar="COLUMNS",
    multiple=True,
    help="The columns that identify a row. Default: the primary key, or else all columns.",
)
@set_option
@report_option
@verbosity_options
def compare(
    source: str,
    target: str,
    tables: tuple[str, ...],
    keys: tuple[str, ...],
    settings: tuple[str, ...],
    report_file: Path | None,
    quiet: bool,
    verbose: bool,
) -> None:
    """Check that two files or databases hold the same data.

    SOURCE and TARGET are as for copy. With --set, an input key says how to read SOURCE, and the
    same key under output says how to read TARGET, as in output.delimiter=tab. The exit status is 0
    if they are the same, 1 if they differ, and 2 after an error.

    \b
    Examples:
      donkey compare mysql://app@old/shop postgresql://app@new/shop
      donkey compare today.csv yesterday.csv --keys ID
    """
    from donkey.launch.comparing import launch_comparison, plan_comparison

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        explaining_errors(verbose, failed=TROUBLE),
        reporting(report_file) as reports,
        suggesting_set(),
    ):
        keep_report_apart(report_file, map(Path, (source, target)))
        stated = parse_settings(settings)
        job = plan_comparison(source, target, tables, ",".join(keys), stated)
        keep_report_apart(report_file, (), job.keys())
        reports.append(differences := launch_comparison(job, None if quiet else show_progress))
    if not quiet:
        click.echo(differences.summary())
        for note in differences.notes:
            click.echo(printable(note), err=True)
    sys.exit(0 if differences.same else DIFFERENT)
