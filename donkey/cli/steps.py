"""What `transform`, `filter` and `cache` share: one step of a job file, run on one file."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from donkey.cli.jobs import launch_with_log, load_specification, parse_settings, set_option
from donkey.cli.messages import explaining_errors, verbosity_options
from donkey.core.errors import ConfigError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.files.names import split_name

if TYPE_CHECKING:
    from donkey.config.keys import Keys
    from donkey.launch.specification import Specification

JOB_FILE = Path("donkey.properties")
COMMANDS = {"map": "transform", "filter": "filter", "cache": "cache"}
"""The command that runs each step."""
CACHE_FOLDER = "cache.dirname"
DELIMITER = "output.delimiter"
# The command's arguments stand for these.
PLACES = ("output.filename", "output.dirname", "output.name", "output.ext", "spitters")

PATH = click.Path(path_type=Path, allow_dash=True)


@dataclass(frozen=True)
class StepArguments:
    source: Path
    folder: Path | None
    config: Path
    cache: Path | None
    settings: tuple[str, ...]
    quiet: bool


def step_arguments(body: Callable[[StepArguments], None]) -> Callable[..., None]:
    """Gives a command the arguments that all three take, and explains its errors."""

    @wraps(body)
    def command(verbose: bool, **arguments: Any) -> None:
        with explaining_errors(verbose):
            body(StepArguments(**arguments))

    decorators: list[Callable[[Any], Any]] = [
        click.argument("source", type=PATH),
        click.argument("folder", metavar="[DIR]", type=PATH, required=False),
        click.option(
            "-c", "--config", metavar="FILE", type=PATH, default=JOB_FILE,
            help=f"The job file. Default: {JOB_FILE}.",
        ),
        click.option(
            "-m", "--cache", metavar="CACHE", type=PATH,
            help="The cache's folder. Default: __donkeycache.",
        ),
        set_option,
        verbosity_options,
    ]  # fmt: skip
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def step_keys(step: str, given: StepArguments) -> "Keys":
    """The job file's keys, less those of the other steps, with SOURCE as the input."""
    config, settings = given.config, given.settings
    if not config.exists():
        raise ConfigError(
            f"there is no job file {display(config)}",
            "Write one with `donkey config`, or name yours with -c.",
        )
    keys = load_specification([str(config.absolute())], settings).keys()
    if not _has_step(keys, step):
        raise ConfigError(
            f"{display(config)} has no {step}. keys",
            "The file that `donkey config` writes shows each of them.",
        )
    listed = f"{keys.get('garglers', '')},{keys.get('spitters', '')}".split(",")
    others = {*COMMANDS, *map(str.strip, listed)} - {step, "output"}
    changes: dict[str, object] = {
        key: None for key in keys if key.partition(".")[0] in others and key != CACHE_FOLDER
    }
    if step != "map" and keys.under("map") and DELIMITER not in parse_settings(settings):
        changes[DELIMITER] = None  # Beside a map step, it is meant for `transform`.
    changes |= dict.fromkeys(PLACES) | {"garglers": step, "input.filename": given.source}
    return keys.changed(changes | ({CACHE_FOLDER: given.cache} if given.cache else {}))


def load_whole_job(jobs: Sequence[str], settings: Sequence[str]) -> "Specification":
    """As `load_specification`, but a file of single steps is told which commands take it."""
    specification = load_specification(jobs, settings)
    keys = specification.keys()
    commands = [command for step, command in COMMANDS.items() if _has_step(keys, step)]
    joined = specification.wirer or any(key in keys for key in ("wirer", "garglers", "spitters"))
    targets = (*PLACES, "output.db.url", "output.spitter")
    if jobs and commands and not joined and not any(key in keys for key in targets):
        option = "" if Path(jobs[0]) == JOB_FILE else f" -c {shlex.quote(jobs[0])}"
        raise ConfigError(
            f"{jobs[0]} holds single steps: run it with `donkey {'|'.join(commands)} FILE{option}`",
            "To make it a whole job, set input.filename, output.filename and garglers.",
        )
    return specification


def _has_step(keys: "Keys", step: str) -> bool:
    return any(f"{step}.{key}" != CACHE_FOLDER for key in keys.under(step))


def name_result(given: StepArguments, done: str) -> Path:
    """SOURCE's name in DIR; with `done` in it, where that would be SOURCE itself."""
    source, folder = given.source, given.folder
    if STANDARD_STREAM in (source, folder):
        if folder not in (None, STANDARD_STREAM):
            raise ConfigError("stdin has no name for the result", "Leave DIR out, to use stdout.")
        return STANDARD_STREAM
    if not source.exists() and any(mark in source.name for mark in "*?["):
        raise ConfigError(f"there is no file {source}", "For several files, use `donkey run`.")
    result = (folder or Path()) / source.name
    if result.exists() and source.exists() and result.samefile(source):
        stem, ending = split_name(source)
        return result.with_name(f"{stem}.{done}{ending}")
    return result


def launch_step(keys: "Keys", changes: Mapping[str, object], quiet: bool) -> None:
    from donkey.launch.specification import Specification

    launch_with_log(Specification(keys.changed(changes)), quiet=quiet)
