"""`donkey transform`."""

from pathlib import Path

import click

from donkey.cli.messages import errors_explained
from donkey.cli.steps import launch_step, result_of, step_arguments, step_keys


@click.command()
@step_arguments
def transform(
    source: Path,
    folder: Path | None,
    config: Path,
    cache: Path | None,
    settings: tuple[str, ...],
    quiet: bool,
    verbose: bool,
) -> None:
    """Give a file the fields of the job file's map step.

    The result has SOURCE's name and format, in DIR (default: here). Where that is SOURCE itself,
    it is NAME.transformed.EXT.

    \b
    Example:
      donkey transform people.csv out
    """
    with errors_explained(verbose):
        keys = step_keys("map", source, config, cache, settings)
        launch_step(keys, {"output.filename": result_of(source, folder, "transformed")}, quiet)
