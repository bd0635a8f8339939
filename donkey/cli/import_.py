"""`donkey import`."""

from pathlib import Path

import click

from donkey.cli.messages import explaining_errors, print_job_file, verbosity_options


@click.command("import")
@click.argument("config", type=click.Path(path_type=Path, readable=False))
@verbosity_options
def import_(config: Path, verbose: bool, quiet: bool) -> None:
    """Print the job file for an Embulk configuration.

    A plug-in or an option that can't be imported is an error that names it. Save the job in the
    folder where you ran Embulk, since its relative paths start there.

    \b
    Example:
      donkey import config.yml > job.properties
    """
    with explaining_errors(verbose):
        from donkey.embulk.job import import_job

        job = import_job(config)
    print_job_file(job.text, job.notes, quiet=quiet)
