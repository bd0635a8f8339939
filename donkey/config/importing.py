"""Importing a user's `module:name`."""

import importlib
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from donkey.core.errors import ConfigError, DonkeyError, describe
from donkey.core.paths import display

# Top-level modules that came from a job's folder, and which folder.
_from_jobs: dict[str, str] = {}


def imported(name: str, folders: Iterable[Path] = ()) -> Any:
    """What `module:name` or `module.name` names, from these folders or the working directory."""
    places = list(dict.fromkeys(str(folder) for folder in (*folders, Path.cwd())))
    top = name.partition(":")[0].partition(".")[0]
    importlib.invalidate_caches()
    if home := next((place for place in places if PathFinder.find_spec(top, [place])), None):
        _make_way(top, home)
    try:
        return resolve_name(name)
    except DonkeyError:
        raise
    except Exception as error:
        looked = " and ".join(display(Path(place)) for place in places)
        missing = isinstance(error, ModuleNotFoundError) and error.name == top
        raise ConfigError(
            f"{name} can't be imported: {describe(error)}",
            f"Looked for {top}.py in {looked}, and among the installed packages."
            if missing
            else "",
        ) from error


def _make_way(top: str, home: str) -> None:
    """Two jobs in one process may each have a `rules.py`: the first must not answer for both."""
    if _from_jobs.get(top, home) != home:
        for module in [m for m in sys.modules if m.partition(".")[0] == top]:
            del sys.modules[module]
    if top not in sys.modules:
        _from_jobs[top] = home
        # The folder stays on the path, for what the module imports later.
        sys.path[:] = [home, *(entry for entry in sys.path if entry != home)]
