"""`donkey filter`."""

import click

from donkey.cli.steps import StepArguments, launch_step, name_result, step_arguments, step_keys

SAME_DELIMITER = {
    "spitters": "same,output",
    "same.spitter": "donkey.cli.step_outputs:SameDelimiter",
}


@click.command("filter")
@step_arguments
def filter_(given: StepArguments) -> None:
    """Run only a job file's filter step on a file.

    The result has SOURCE's name, format and delimiter, in DIR (default: here). If that would be
    SOURCE itself, it is NAME.filtered.EXT.

    \b
    Example:
      donkey filter orders.csv out -m customers-cache
    """
    keys = step_keys("filter", given)
    delimiter = {} if "output.delimiter" in keys else SAME_DELIMITER
    launch_step(keys, {"output.filename": name_result(given, "filtered"), **delimiter}, given.quiet)
