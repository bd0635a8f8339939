"""The JOB arguments and `--set`, which several commands take, become a Specification."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from donkey.core.errors import ConfigError, did_you_mean

if TYPE_CHECKING:
    from donkey.launch.specification import Specification

JOBS_FOLDER = Path("properties")
CLASS_NAME = re.compile(r"[\w.]+:\w+")

jobs_argument = click.argument("jobs", metavar="JOB...", nargs=-1, required=True, type=click.Path())
set_option = click.option(
    "--set", "settings", metavar="KEY=VALUE", multiple=True, help="Override a key. Repeatable."
)


def specification_of(jobs: Sequence[str], settings: Sequence[str] = ()) -> "Specification":
    from donkey.config.importing import imported
    from donkey.config.loading import from_file, from_mapping
    from donkey.launch.specification import Specification

    sources, wirer = [], None
    for job in jobs:
        if CLASS_NAME.fullmatch(job) and not Path(job).exists():
            named = imported(job)
            named = (
                named() if isinstance(named, type) and issubclass(named, Specification) else named
            )
            if not isinstance(named, Specification):
                raise ConfigError(f"{job} is not a donkey.Specification")
            sources.append(named.keys())
            wirer = named.wirer or wirer
        else:
            sources.append(from_file(_job_file(job)))
    overrides = from_mapping(dict(map(_pair, settings)), Path.cwd(), "--set")
    return Specification([*sources, overrides], wirer)


def _job_file(name: str) -> Path:
    for path in (Path(name), JOBS_FOLDER / name):
        if path.exists() and not path.is_dir():
            return path
    folders = [folder for folder in (Path(name).parent, JOBS_FOLDER) if folder.is_dir()]
    near = [
        file for folder in folders for file in os.listdir(folder) if file.endswith(".properties")
    ]
    raise ConfigError(
        f"there is no job file {name}, here or in {JOBS_FOLDER}/",
        did_you_mean(Path(name).name, near),
    )


def _pair(setting: str) -> tuple[str, str]:
    key, equals, value = setting.partition("=")
    if not equals:
        raise ConfigError(f"--set {key} has no value", f"Write --set {key}=VALUE")
    return key.strip(), value
