"""`donkey guess`."""

import click

from donkey.cli.jobs import parse_settings, set_option, suggesting_set
from donkey.cli.messages import explaining_errors, print_job_file, verbosity_options
from donkey.core.errors import ConfigError


@click.command(context_settings={"allow_extra_args": True})
@click.argument("file", type=click.Path(readable=False))
@click.option(
    "--to",
    metavar="TARGET",
    type=click.Path(readable=False),
    help="The job's target: a file or a database URL.",
)
@set_option
@verbosity_options
def guess(file: str, to: str | None, settings: tuple[str, ...], verbose: bool, quiet: bool) -> None:
    """Print a job file for a data file.

    FILE can be a glob in quotes. It is read in full, and a column gets a type only if that changes
    none of its values. Nothing is written, and the database is not contacted.

    \b
    Example:
      donkey guess export.csv --to sqlite:///shop.db > job.properties
    """
    from donkey.guessing.guess import guess_job

    with explaining_errors(verbose), suggesting_set():
        if click.get_current_context().args:
            raise ConfigError(
                "guess takes one FILE", "Put --to before a target, and quotes around a glob."
            )
        found = guess_job(file, to, parse_settings(settings))
    print_job_file(found.text, found.warnings, quiet=quiet)
