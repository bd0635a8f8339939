"""`donkey copy`."""

from functools import partial
from pathlib import Path

import click

from donkey.cli.jobs import (
    launch_with_log,
    parse_settings,
    set_option,
    suggesting_set,
    table_option,
)
from donkey.cli.messages import explaining_errors, print_job_file, verbosity_options
from donkey.cli.reporting import dry_run_option, keep_report_apart, report_option, reporting
from donkey.core.errors import ConfigError

PLACE = click.Path(readable=False)


@click.command(context_settings={"allow_extra_args": True})
@click.argument("source", type=PLACE)
@click.argument("target", type=PLACE)
@table_option
@click.option("--sql", metavar="QUERY", help="Copy a query's result. A file is the table `rows`.")
@click.option("--where", metavar="CONDITION", help="Copy only the rows that meet a SQL condition.")
@click.option(
    "--mode",
    type=click.Choice(["append", "replace", "upsert", "changes"], case_sensitive=False),
    help="What to do if a target table already has rows. Default: stop with an error.",
)
@click.option(
    "--keys",
    metavar="COLUMNS",
    multiple=True,
    help="The columns that identify a row. Default: the primary key.",
)
@click.option("--no-create", is_flag=True, help="Don't create missing tables.")
@click.option("--format", metavar="EXT", help="The format for a folder or stdout. Default: csv.")
@click.option(
    "--dialect",
    metavar="NAME",
    help="The database that a .sql target is for. Default: the source's.",
)
@set_option
@dry_run_option
@report_option
@click.option("--print-job", is_flag=True, help="Print the job file, and don't run it.")
@verbosity_options
def copy(
    source: str,
    target: str,
    tables: tuple[str, ...],
    sql: str | None,
    where: str | None,
    mode: str | None,
    keys: tuple[str, ...],
    no_create: bool,
    format: str | None,
    dialect: str | None,
    settings: tuple[str, ...],
    dry_run: bool,
    report_file: Path | None,
    print_job: bool,
    quiet: bool,
    verbose: bool,
) -> None:
    """Convert a file, load a table, or copy a whole database.

    SOURCE and TARGET can each be a file, a folder/, a workbook, a database URL, a SQLite .db file,
    or - for stdin or stdout. SOURCE can also be a glob in quotes or an API's URL, and TARGET a .sql
    script. If the copy fails, TARGET is unchanged.

    \b
    Examples:
      donkey copy export.xlsx people.csv
      donkey copy people.csv shop.db --table person --set input.null=NA
      donkey copy mysql://app@old/shop postgresql://app@new/shop
      donkey copy fixtures/ test.db --mode replace
    """
    from donkey.launch.copying import SourceOptions, TargetOptions, plan_copy
    from donkey.places.place import parse_place

    with explaining_errors(verbose), reporting(report_file) as reports, suggesting_set():
        if click.get_current_context().args:
            raise ConfigError("copy takes one SOURCE and one TARGET", "Put quotes around a glob.")
        keep_report_apart(report_file, map(Path, (source, target)))
        reading = SourceOptions(parse_place(source), tables, sql, where, parse_settings(settings))
        writing = TargetOptions(
            parse_place(target), mode, ",".join(keys), not no_create, format, dialect
        )
        job = plan_copy(reading, writing, may_be_offline=print_job)
        keep_report_apart(report_file, (), job.keys())
        if print_job:
            _print_job(job.values, quiet)
            return
        reports.append(job.launch(partial(launch_with_log, quiet=quiet, dry_run=dry_run)))


def _print_job(values: dict[str, str], quiet: bool) -> None:
    from donkey.guessing.draft import Key, format_job
    from donkey.guessing.passwords import password_warning, secret_variables, split_off_passwords

    plain, passwords = split_off_passwords(values)
    passwords |= secret_variables(plain)
    text = format_job([[Key(*pair) for pair in (plain | passwords).items()]])
    print_job_file(text, map(password_warning, passwords.values()), quiet=quiet)
