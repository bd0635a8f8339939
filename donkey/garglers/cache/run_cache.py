"""A run's dealings with the cache: the lock, the steps' views, and the commit."""

from contextlib import suppress
from pathlib import Path

from donkey.core.errors import ConfigError
from donkey.core.paths import display
from donkey.core.run import Run, Turn
from donkey.files.locking import held
from donkey.garglers.cache.file import FILE_NAME, CacheFile
from donkey.garglers.cache.journal import Journal
from donkey.garglers.cache.view import CacheView

LOCK_NAME = ".lock"


def open_cache(run: Run) -> CacheView:
    """The view for the step that is being bound."""
    return run_cache(run).view()


def run_cache(run: Run) -> "RunCache":
    return run.shared(RunCache, lambda: RunCache(run))


class RunCache:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.will_write = False
        """Set as a cache step is made, which is before any step is bound."""
        self.writers: list[CacheView] = []
        self.journal = Journal()
        self._files: list[CacheFile] = []
        self._followers = 0

    @property
    def path(self) -> Path:
        return self.run.cache_folder / FILE_NAME

    @property
    def followed(self) -> bool:
        """Whether a step after a cache step looks at the cache, or one that may is yet unbound."""
        outputs_are_open = any(turn is Turn.FILE for turn, _, _ in self.run.enlisted)
        return self._followers > 0 or not outputs_are_open

    def view(self, *, writing: bool = False) -> CacheView:
        saving = self.will_write and not self.run.dry_run
        if not self._files:
            if saving:
                self._lock()
                self.run.enlist(Turn.CACHE, display(self.path.parent), self)
            self.run.cleanup.callback(self.abort)
        new = writing and saving and not self.path.exists()
        draft = self.path.with_name(f".draft-{len(self.writers)}") if new else None
        self._files.append(CacheFile(self.path, draft))
        absent_from = None if self.will_write or self.path.exists() else self.path.parent
        view = CacheView(self._files[-1], self.journal, len(self.writers), absent_from)
        self._followers += bool(self.writers)
        if writing:
            self.writers.append(view)
        elif self.will_write and not self.writers:
            self.run.note("steps before the cache step see only earlier runs' entries")
        return view

    def prepare(self) -> None:
        # The last cache step's view holds the entries of them all.
        for writer in self.writers[-1:]:
            writer.prepare()

    def commit(self) -> None:
        for writer in self.writers[-1:]:
            writer.commit()

    def abort(self) -> None:
        self.journal.spool.close()
        for file in self._files:
            file.close()

    def _lock(self) -> None:
        folder = self.path.parent
        missing = [path for path in (folder, *folder.parents) if not path.exists()]
        self.run.cleanup.callback(_remove_if_empty, missing)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(
                f"the cache's folder {display(folder)} can't be made: {error.strerror}"
            ) from error
        self.run.cleanup.enter_context(held(folder / LOCK_NAME, f"the cache in {display(folder)}"))
        self._remove_drafts()
        self.run.cleanup.callback(self._tidy)

    def _tidy(self) -> None:
        self._remove_drafts()
        if not self.path.exists():
            with suppress(OSError):
                self.path.with_name(LOCK_NAME).unlink()

    def _remove_drafts(self) -> None:
        for draft in self.path.parent.glob(".draft-*"):
            draft.unlink()


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
