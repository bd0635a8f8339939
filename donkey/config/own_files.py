"""The files of a job, which neither a watcher may take nor a report replace."""

from collections.abc import Iterator
from pathlib import Path

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.fields import Url


def own_files(keys: Keys) -> Iterator[Path]:
    """The job file, and the files and SQLite databases that it names."""
    yield from filter(Path.exists, (home / f"{keys.name}.properties" for home in keys.folders))
    config = Config(keys)
    for key in keys:
        if key.endswith(".db.url") and (url := config.get(key, Url, "")).startswith("sqlite"):
            yield Path(url.partition(":///")[2].partition("?")[0])
        elif key.endswith(".filename") and (path := config.get(key, Path)):
            yield path
