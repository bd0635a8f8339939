"""`donkey preview`."""

import click

from donkey.cli.jobs import jobs_argument, set_option
from donkey.cli.messages import errors_explained, verbose_option
from donkey.cli.steps import whole_job


@click.command()
@jobs_argument
@set_option
@click.option(
    "-n", "--rows", default=5, type=click.IntRange(1), help="How many.", show_default=True
)
@verbose_option
def preview(jobs: tuple[str, ...], settings: tuple[str, ...], rows: int, verbose: bool) -> None:
    """Show a job's first rows, and what would be written.

    It reads only the start of the input, and never opens the output.

    \b
    Example:
      donkey preview csv2sql.properties --rows 10
    """
    from donkey.cli.preview_layout import show
    from donkey.launch.previewing import preview_of

    with errors_explained(verbose):
        show(preview_of(whole_job(jobs, settings), rows))
