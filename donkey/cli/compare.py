"""`donkey compare`."""

import signal
import sys
from pathlib import Path

import click

from donkey.cli.copy import PLACE
from donkey.cli.jobs import key_and_value, set_option, table_option
from donkey.cli.messages import errors_explained, verbosity_options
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
    help="Default: the primary key. With none, whole rows are counted.",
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
    """Say how TARGET differs from SOURCE, by value.

    The places are those of copy. Keys under input. say how to read SOURCE, and those under output.
    how to read TARGET. It exits with 0 if they are the same, 1 if they differ, and 2 on trouble.

    \b
    Examples:
      donkey compare mysql://app@old/shop postgresql://app@new/shop
      donkey compare today.csv yesterday.csv --keys ID
    """
    from donkey.launch.comparing import launch_comparison, plan_comparison

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with errors_explained(verbose, failed=TROUBLE), reporting(report_file) as reports:
        keep_report_apart(report_file, map(Path, (source, target)))
        stated = dict(map(key_and_value, settings))
        job = plan_comparison(source, target, tables, ",".join(keys), stated)
        keep_report_apart(report_file, (), job.keys())
        reports.append(differences := launch_comparison(job, None if quiet else show_progress))
    if not quiet:
        click.echo(differences.summary())
        for note in differences.notes:
            click.echo(printable(note), err=True)
    sys.exit(0 if differences.same else DIFFERENT)
