"""Running the job on each file in a folder."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from donkey.config.filling import Config
from donkey.config.keys import Keys
from donkey.core.errors import (
    ColumnError,
    CommitError,
    ConfigError,
    DataError,
    DonkeyError,
    PassingError,
    on_one_line,
)
from donkey.core.fields import Url
from donkey.core.paths import display
from donkey.core.report import Report
from donkey.core.run import Claim, Run
from donkey.core.secrets import scrubbed
from donkey.jobs.inbox import Inbox, stamp
from donkey.jobs.link import Link, log
from donkey.jobs.signals import stop_requested, stoppable

EXTENSION_BY_KEY = {"input.sheet": ".xlsx", "input.record": ".json"}


@dataclass(frozen=True, kw_only=True)
class Watcher:
    """One sweep of a folder: each file is a job of its own, in name order, and is then moved."""

    dirname: Path
    """The folder. Each file in it becomes `input.filename` in turn."""
    pattern: str = "*"
    """Which files to take, in any letter case. Hidden and temporary files are left alone."""
    completed: Path | None = None
    """Where a file goes when it is done. Default: `completed` in the folder."""
    errors: Path | None = None
    """Where a bad file goes, with `NAME.error.txt`. Default: `errors` in the folder."""
    settle: float = 2.0
    """Seconds for which a file must have rested, to count as completely written."""
    state: Run = field(default_factory=Run, repr=False)
    delegate: Link

    def __post_init__(self) -> None:
        if not self.dirname.is_dir():
            raise ConfigError(f"watch.dirname: there is no folder {display(self.dirname)}")
        for key, folder in {"completed": self.completed, "errors": self.errors}.items():
            if folder and folder.resolve() in (
                self.dirname.resolve(),
                self._inbox.working.resolve(),
            ):
                raise ConfigError(f"watch.{key} needs a folder of its own")

    def sample(self, keys: Keys) -> Keys:
        if "input.filename" in keys:
            raise ConfigError(
                "the watcher sets input.filename", "Leave it out, and use watch.pattern."
            )
        self._refuse_to_take_own_files(keys)
        path = self.dirname / self.pattern
        if not path.suffix:
            # The extension picks the Slurper, and so which keys are known.
            telling = [ext for key, ext in EXTENSION_BY_KEY.items() if key in keys]
            path = path.with_suffix(telling[0] if telling else "")
        return _for(keys, Claim(path, path))

    def next_file(self, keys: Keys) -> Keys:
        """The keys for the first file that waits, which stays where it is."""
        if not (files := self._inbox.ready(0)):
            raise DataError(f"no file waits in {display(self.dirname)}")
        return _for(keys, Claim(files[0], files[0]))

    def run(self, keys: Keys) -> Report:
        total, failed = Report(dry_run=self.state.dry_run), 0
        with stoppable():
            files = [*self._inbox.left_over(), *self._inbox.ready(self.settle)]
            _refuse_to_replace_in_turn(keys, len(files))
            for file in files:
                if stop_requested.is_set():
                    break
                try:
                    report = self._process(keys, file)
                except DonkeyError as error:
                    error.report = total
                    raise
                total.include(report or Report())
                failed += report is None
        if failed:
            where = "" if self.state.dry_run else f": see {display(self._errors)}"
            error = DataError(f"{failed} of {len(files)} files failed{where}")
            error.report = total
            raise error
        return total

    def _process(self, keys: Keys, file: Path | Claim) -> Report | None:
        """Run the job on one file and move it. None means that the file was bad."""
        moving = not self.state.dry_run
        if isinstance(file, Path) and not file.exists():
            return Report()
        if isinstance(file, Path):
            file = self._inbox.claim(file) if moving else Claim(file, file)
        claim, before = file, stamp(file.path)
        try:
            report = self.delegate.run(_for(keys, claim))
            if stamp(claim.path) != before:
                raise DataError(
                    f"in doubt: it changed while {report.written:,} of its rows were loaded",
                    "Raise watch.settle, or have its writer rename it when it is complete.",
                )
        except BaseException as error:
            if not _blames_the_file(error):
                if moving:
                    self._inbox.put_back(claim)
                raise
            text = scrubbed(str(error), keys.secrets())
            log.error("%s: failed: %s", claim.path.name, on_one_line(text))
            if moving:
                self._inbox.file_away(claim, self._errors, text)
            return None
        if moving:
            self._inbox.file_away(claim, self.completed or self.dirname / "completed")
        return report

    def _refuse_to_take_own_files(self, keys: Keys) -> None:
        config, folder = Config(keys), self.dirname.resolve()
        own = {"the job file": [home / f"{keys.name}.properties" for home in keys.folders]}
        for name in config.get("spitters", tuple[str, ...], ("output",)):
            output = config.get(f"{name}.filename", Path)
            if not output and (ext := config.get(f"{name}.ext")):
                output = config.get(f"{name}.dirname", Path, Path()) / f"{name}.{ext}"
            database = config.get(f"{name}.db.url", Url, "").partition("sqlite:///")[2]
            own[name] = [Path(path) for path in (output, database) if path and str(path) != "-"]
        own["the job file"] = [path for path in own["the job file"] if path.exists()]
        for what, paths in own.items():
            if any(p.resolve().parent == folder and self._inbox.takes(p.name) for p in paths):
                raise ConfigError(
                    f"{what} is in the watched folder, and would be taken for an input",
                    "Watch a folder of its own, or set watch.pattern.",
                )

    @property
    def _inbox(self) -> Inbox:
        return Inbox(self.dirname, self.pattern)

    @property
    def _errors(self) -> Path:
        return self.errors or self.dirname / "errors"


def _for(keys: Keys, claim: Claim) -> Keys:
    return replace(keys.changed({"input.filename": claim.path}), claim=claim)


def _blames_the_file(error: BaseException) -> bool:
    """If not, the next file would fail in the same way, and all had better wait."""
    if isinstance(error, ColumnError | DataError | CommitError):
        return True
    others = isinstance(error, ConfigError | PassingError) or isinstance(error.__cause__, OSError)
    return isinstance(error, DonkeyError) and not others


def _refuse_to_replace_in_turn(keys: Keys, waiting: int) -> None:
    for key in keys if waiting > 1 else ():
        if key.endswith(".mode") and keys[key].lower() == "replace":
            raise ConfigError(
                f"{waiting} files wait, and with {key}=replace each would wipe out the one before",
                "Leave one file in the folder, or use append or upsert.",
            )
