"""Keeping two runs apart where they would do harm."""

import hashlib
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.fields import DryRun, Url
from donkey.core.paths import display
from donkey.core.report import Report
from donkey.core.secrets import scrub_text
from donkey.files.locking import hold_lock
from donkey.jobs.link import Link


@dataclass(frozen=True, kw_only=True)
class Lock(Link):
    """Allows one run at a time. A watched folder and an incremental load get it automatically."""

    filename: Path | None = None
    """The lock file. Default: one in the watched folder, else one for the target table."""
    dry_run: DryRun = False
    delegate: Link

    def run(self, keys: Keys) -> Report:
        if self.dry_run:
            return self.delegate.run(keys)
        path, what = _default_lock(Config(keys))
        with ExitStack() as locks:
            locks.enter_context(hold_lock(self.filename or path, what))
            if self.filename not in (None, path) and "watch.dirname" in keys:
                # Another watcher would take the file in `working` for one left by a crash.
                locks.enter_context(hold_lock(path, what))
            return self.delegate.run(keys)


def _default_lock(config: Config) -> tuple[Path, str]:
    """The default lock file, and what it guards."""
    if folder := config.get("watch.dirname", Path):
        return folder / ".donkey.lock", f"the folder {display(folder)}"
    output = next(iter(config.get("spitters", tuple[str, ...], ())), "output")
    url, table = config.get(f"{output}.db.url", Url, ""), config.get(f"{output}.table")
    what = f"the table {table}" if table else f"the job {config.keys.name}"
    digest = hashlib.sha256(f"{scrub_text(url)} {what.casefold()}".encode()).hexdigest()
    return Path(tempfile.gettempdir(), f"donkey-{digest[:16]}.lock"), what
