"""`donkey cache`."""

from dataclasses import replace

import click

from donkey.cli.steps import StepArguments, launch_step, step_arguments, step_keys
from donkey.core.errors import ConfigError

ONLY_CACHE = "donkey.cli.step_outputs:OnlyCache"


@click.command()
@step_arguments
def cache(given: StepArguments) -> None:
    """Run only a job file's cache step on a file.

    DIR is the cache's folder (default: __donkeycache).

    \b
    Example:
      donkey cache customers.csv customers-cache
    """
    if given.folder and given.cache and given.folder.resolve() != given.cache.resolve():
        raise ConfigError("DIR and -m both name the cache's folder", "Give only one.")
    keys = step_keys("cache", replace(given, cache=given.folder or given.cache))
    no_output = {f"output.{key}": None for key in keys.under("output")}
    launch_step(keys, {**no_output, "output.spitter": ONLY_CACHE}, given.quiet)
