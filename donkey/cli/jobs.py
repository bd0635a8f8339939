"""The JOB arguments and `--set`, which several commands take, and launching what they name."""

import glob
import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from donkey.cli.commands import suggest_commands
from donkey.cli.messages import ReaderLeftError, show_log
from donkey.cli.progress import show_progress
from donkey.core.errors import ConfigError, DonkeyError, did_you_mean
from donkey.core.paths import STANDARD_STREAM
from donkey.core.report import Report
from donkey.files.names import FORMATS, extension

if TYPE_CHECKING:
    from donkey.launch.specification import Specification

JOBS_FOLDER = Path("properties")
PYTHON_FILE = re.compile(r"(.+)\.py(:\w+)?")
CLASS_NAME = re.compile(r"[\w.]+:\w+")
# The source and the target are arguments, so the keys that name them are not for --set.
KEY = r"((?:input|output|rejects)\.(?!filename|dirname|db\.url|url)[\w.]*\w)"
ASKED_KEY = re.compile(rf"\b(?:[Ss]et|needs|as in) {KEY}|{KEY} is missing")


def _complete_job(
    _context: click.Context, _argument: click.Parameter, start: str
) -> list[CompletionItem]:
    """For the shell's completion: the jobs under properties/, or else any file."""
    here = start and glob.glob(f"{glob.escape(start)}*")
    names = [] if here else sorted(path.name for path in JOBS_FOLDER.glob("*.properties"))
    found = [CompletionItem(name) for name in names if name.startswith(start)]
    return found or [CompletionItem(start, type="file")]


jobs_argument = click.argument("jobs", metavar="[JOB]...", nargs=-1, shell_complete=_complete_job)
set_option = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    help="Set a key of the job. Repeatable.",
)
table_option = click.option(
    "--table",
    "tables",
    metavar="NAME",
    multiple=True,
    help="Pick tables by name or pattern (repeatable). If the source is one table, name it.",
)


def load_specification(jobs: Sequence[str], settings: Sequence[str] = ()) -> "Specification":
    from donkey.config.loading import from_file, from_mapping
    from donkey.launch.specification import Specification

    if not (jobs or settings):
        raise click.UsageError("Missing argument 'JOB...'.", click.get_current_context())
    sources, wirer = [], None
    for job in jobs:
        if job == "-":
            sources.append(from_file(STANDARD_STREAM))
        elif CLASS_NAME.fullmatch(job) and not Path(job).exists():
            named = _import_from_here(job)
            named = (
                named() if isinstance(named, type) and issubclass(named, Specification) else named
            )
            if not isinstance(named, Specification):
                raise ConfigError(f"{job} is not a donkey.Specification")
            sources.append(named.keys())
            wirer = named.wirer or wirer
        else:
            sources.append(from_file(_find_job_file(job)))
    overrides = from_mapping(parse_settings(settings), place="--set")
    return Specification([*sources, overrides], wirer)


def _import_from_here(name: str) -> Any:
    """The command's process is its own. A module imported so is the one that keys name too."""
    from donkey.config.importing import import_object

    sys.path.insert(0, os.getcwd())
    with suppress(Exception):  # `import_object` words the fault.
        import_module(name.partition(":")[0])
    return import_object(name)


def launch_with_log(
    specification: "Specification", *, quiet: bool, dry_run: bool = False
) -> Report:
    """Launch a job, with its log on stderr."""
    from donkey.launch.trebuchet import Trebuchet

    keys = specification.keys()
    show_log(quiet=quiet, with_times="watch.dirname" in keys)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return Trebuchet(None if quiet else show_progress).launch(specification, dry_run=dry_run)
    except DonkeyError as error:
        # Where there are other outputs, the user must hear that those were not written.
        is_only_output = "," not in keys.get("spitters", "") and "wirer" not in keys
        is_stdout = str(error).startswith("stdout")
        if is_stdout and is_only_output and isinstance(error.__cause__, BrokenPipeError):
            quiet_error = ReaderLeftError(*error.args)
            quiet_error.report = error.report
            raise quiet_error from error
        raise


def _find_job_file(name: str) -> Path:
    if FORMATS.get(extension(Path(name)), "properties") != "properties" and os.path.isfile(name):
        raise ConfigError(f"{name} is data, not a job file", *suggest_commands(name))
    if python := PYTHON_FILE.fullmatch(name):
        module = ".".join(Path(python[1]).parts)
        raise ConfigError(f"{name} is Python", f"Name a Specification in it as {module}:CLASS")
    for path in (Path(name), JOBS_FOLDER / name):
        if path.exists() and not path.is_dir():
            return path
    folders = [folder for folder in (Path(name).parent, JOBS_FOLDER) if folder.is_dir()]
    near = [
        file for folder in folders for file in os.listdir(folder) if file.endswith(".properties")
    ]
    whole = Path(name).name.removesuffix(".properties") + ".properties"
    raise ConfigError(
        f"there is no job file {name}, here or in {JOBS_FOLDER}/",
        "To override a key, put --set before it."
        if "=" in name
        else did_you_mean(whole, near, cutoff=0.85)
        or "To generate one: donkey guess FILE --to TARGET > job.properties",
    )


@contextmanager
def suggesting_set() -> Iterator[None]:
    """For a command with no job file: show how to give the key that an error asks for."""
    try:
        yield
    except DonkeyError as error:
        if "--set" not in str(error) and (key := ASKED_KEY.search(str(error))):
            error.add_hint(f"To set a key, add it to the command: --set {key[1] or key[2]}=VALUE")
        raise


def parse_settings(settings: Sequence[str]) -> dict[str, str]:
    """The key and the value of each `--set`."""
    values = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise ConfigError(f"--set {key} has no value", f"Write --set {key}=VALUE")
        values[key.strip()] = value
    return values
