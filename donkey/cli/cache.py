"""`donkey cache`."""

from pathlib import Path

import click

from donkey.cli.messages import errors_explained
from donkey.cli.steps import launch_step, step_arguments, step_keys
from donkey.core.errors import ConfigError


@click.command()
@step_arguments
def cache(
    source: Path,
    folder: Path | None,
    config: Path,
    cache: Path | None,
    settings: tuple[str, ...],
    quiet: bool,
    verbose: bool,
) -> None:
    """Add a file's rows to the cache, as the job file's cache step says.

    DIR is the cache's folder (default: __donkeycache).

    \b
    Example:
      donkey cache customers.csv customers-cache
    """
    with errors_explained(verbose):
        if folder and cache and folder.resolve() != cache.resolve():
            raise ConfigError("DIR and -m both name the cache's folder", "Give only one.")
        keys = step_keys("cache", source, config, folder or cache, settings)
        no_output = {f"output.{key}": None for key in keys.under("output")}
        launch_step(
            keys, {**no_output, "output.spitter": "donkey.cli.step_outputs:OnlyCache"}, quiet
        )
