"""`donkey filter`."""

from pathlib import Path

import click

from donkey.cli.messages import errors_explained
from donkey.cli.steps import launch_step, result_of, step_arguments, step_keys

SAME_DELIMITER = {
    "spitters": "same,output",
    "same.spitter": "donkey.cli.step_outputs:SameDelimiter",
}


@click.command("filter")
@step_arguments
def filter_(
    source: Path,
    folder: Path | None,
    config: Path,
    cache: Path | None,
    settings: tuple[str, ...],
    quiet: bool,
    verbose: bool,
) -> None:
    """Keep the rows of a file that pass the job file's filter step.

    The result has SOURCE's name, format and delimiter, in DIR (default: here). Where that is SOURCE
    itself, it is NAME.filtered.EXT.

    \b
    Example:
      donkey filter orders.csv out -m customers-cache
    """
    with errors_explained(verbose):
        keys = step_keys("filter", source, config, cache, settings)
        result = result_of(source, folder, "filtered")
        delimiter = {} if "output.delimiter" in keys else SAME_DELIMITER
        launch_step(keys, {"output.filename": result, **delimiter}, quiet)
