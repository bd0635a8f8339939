"""`donkey transform`."""

import click

from donkey.cli.steps import StepArguments, launch_step, name_result, step_arguments, step_keys


@click.command()
@step_arguments
def transform(given: StepArguments) -> None:
    """Run only a job file's map step on a file.

    The result has SOURCE's name and format, in DIR (default: here). If that would be SOURCE itself,
    it is NAME.transformed.EXT.

    \b
    Example:
      donkey transform people.csv out
    """
    keys = step_keys("map", given)
    launch_step(keys, {"output.filename": name_result(given, "transformed")}, given.quiet)
