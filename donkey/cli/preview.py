"""`donkey preview`."""

import os
from pathlib import Path

import click

from donkey.cli.jobs import jobs_argument, parse_settings, set_option, table_option
from donkey.cli.messages import explaining_errors, verbose_option
from donkey.cli.steps import load_whole_job
from donkey.core.errors import ConfigError
from donkey.files.names import DATABASE_FILES, FORMATS, extension

# A job needs an output, and this one refuses no value.
UNUSED_OUTPUT = {"output.filename": "-", "output.spitter": "jsonl"}


@click.command()
@jobs_argument
@table_option
@set_option
@click.option(
    "-n",
    "--rows",
    default=5,
    type=click.IntRange(1),
    help="How many rows to show.",
    show_default=True,
)
@verbose_option
def preview(
    jobs: tuple[str, ...],
    tables: tuple[str, ...],
    settings: tuple[str, ...],
    rows: int,
    verbose: bool,
) -> None:
    """Show the first rows of a file, a database or a job.

    For a job file, it also shows what would be written. It reads only the start of the input, and
    never opens the output. For a data file, a folder or a database, it shows the types that copy
    would give the columns.

    \b
    Example:
      donkey preview csv2sql.properties --rows 10
      donkey preview shop.db --table orders
    """
    from donkey.cli.preview_layout import show
    from donkey.launch.copying import SourceOptions, plan_reading
    from donkey.launch.previewing import make_preview
    from donkey.places.place import parse_place

    with explaining_errors(verbose):
        if len(jobs) == 1 and _is_data(jobs[0]):
            keys = {**UNUSED_OUTPUT, **parse_settings(settings)}
            reading = SourceOptions(parse_place(jobs[0]), tables, settings=keys)
            job = plan_reading(reading, is_one_table=False)
            show(make_preview(job.specification(), rows), with_outputs=False)
        elif tables:
            raise ConfigError("--table is for data", "For a job, add --set tables=NAME")
        else:
            show(make_preview(load_whole_job(jobs, settings), rows))


def _is_data(name: str) -> bool:
    suffix = extension(Path(name))
    is_data_file = suffix in (*FORMATS, *DATABASE_FILES, "zip") and suffix != "properties"
    return is_data_file or "://" in name or os.path.isdir(name)
