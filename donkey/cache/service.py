"""The cache as a service: its lock, the steps' views, and the commit."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from donkey.cache.file import FILE_NAME, CacheFile
from donkey.cache.view import CacheView, Journal
from donkey.core.commit import Commit, Turn
from donkey.core.errors import ConfigError
from donkey.core.paths import display
from donkey.core.report import Report
from donkey.core.services import Service, injected
from donkey.files.locking import hold_lock

LOCK_NAME = ".lock"


@dataclass(eq=False, kw_only=True)
class Cache(Service):
    dirname: Path = Path("__donkeycache")
    commit: Commit = injected(Commit)
    report: Report = injected(Report)

    def __post_init__(self) -> None:
        self.will_write = False
        """Set as a cache step is made, which is before any step is bound."""
        self.writers: list[CacheView] = []
        self.journal = Journal()
        self._files: list[CacheFile] = []
        self._followers = 0

    @property
    def path(self) -> Path:
        return self.dirname / FILE_NAME

    @property
    def followed(self) -> bool:
        """Whether a step after a cache step looks at the cache, or one that may is yet unbound."""
        return self._followers > 0 or not self.commit.has(Turn.WRITER)

    def view(self, *, writing: bool = False) -> CacheView:
        """The view for the step that is being bound."""
        saving = self.will_write and not self.commit.dry_run
        if not self._files:
            if saving:
                self._lock()
                self.commit.enlist(Turn.CACHE, display(self.dirname), _Entries(self.writers))
            self.commit.cleanup.callback(self._close)
        new = writing and saving and not self.path.exists()
        draft = self.path.with_name(f".draft-{len(self.writers)}") if new else None
        self._files.append(CacheFile(self.path, draft))
        absent_from = None if self.will_write or self.path.exists() else self.path.parent
        view = CacheView(self._files[-1], self.journal, len(self.writers), absent_from)
        self._followers += bool(self.writers)
        if writing:
            self.writers.append(view)
        elif self.will_write and not self.writers:
            self.report.note("steps before the cache step see only earlier runs' entries")
        return view

    def _close(self) -> None:
        self.journal.spool.close()
        for file in self._files:
            file.close()

    def _lock(self) -> None:
        folder = self.path.parent
        missing = [path for path in (folder, *folder.parents) if not path.exists()]
        self.commit.cleanup.callback(_remove_if_empty, missing)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(
                f"the cache's folder {display(folder)} can't be made: {error.strerror}"
            ) from error
        self.commit.cleanup.enter_context(
            hold_lock(folder / LOCK_NAME, f"the cache in {display(folder)}")
        )
        self._remove_drafts()
        self.commit.cleanup.callback(self._tidy)

    def _tidy(self) -> None:
        self._remove_drafts()
        if not self.path.exists():
            with suppress(OSError):
                self.path.with_name(LOCK_NAME).unlink()

    def _remove_drafts(self) -> None:
        for draft in self.path.parent.glob(".draft-*"):
            draft.unlink()


@dataclass(frozen=True)
class _Entries:
    """The staged entries. The last cache step's view holds those of them all."""

    writers: list[CacheView]

    def prepare(self) -> None:
        for writer in self.writers[-1:]:
            writer.prepare()

    def commit(self) -> None:
        for writer in self.writers[-1:]:
            writer.commit()

    def abort(self) -> None:
        """Closing the cache's files undoes them."""


def _remove_if_empty(folders: list[Path]) -> None:
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
