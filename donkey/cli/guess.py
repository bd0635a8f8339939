"""`donkey guess`."""

import re

import click

from donkey.cli.jobs import key_and_value, set_option
from donkey.cli.messages import errors_explained, verbosity_options
from donkey.core.errors import ConfigError, DonkeyError


@click.command(context_settings={"allow_extra_args": True})
@click.argument("file", type=click.Path(readable=False))
@click.option(
    "--to", metavar="TARGET", type=click.Path(readable=False), help="A file or a database URL."
)
@set_option
@verbosity_options
def guess(file: str, to: str | None, settings: tuple[str, ...], verbose: bool, quiet: bool) -> None:
    """Print a job file for FILE, which may be a quoted glob.

    It reads the whole file, and gives a column a type only if that changes none of its values.
    It writes nothing, and connects to no database.

    \b
    Example:
      donkey guess export.csv --to sqlite:///shop.db > job.properties
    """
    from donkey.guessing.guess import guess_job

    with errors_explained(verbose):
        if click.get_current_context().args:
            raise ConfigError(
                "guess takes one FILE", "Put --to before a target, and quotes around a glob."
            )
        try:
            found = guess_job(file, to, dict(map(key_and_value, settings)))
        except DonkeyError as error:
            if key := re.search(
                r"\b[Ss]et ((?:input|output)\.(?!filename|db)[\w.]*\w)", str(error)
            ):
                error.add_hint(f"To give guess a key, add --set {key[1]}=VALUE")
            raise
    # As bytes, since a job file is UTF-8 whatever the terminal's encoding.
    click.echo(found.text.encode(), nl=False)
    for warning in () if quiet else found.warnings:
        click.echo(warning, err=True)
