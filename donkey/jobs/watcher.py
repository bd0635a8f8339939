"""Running the job on each file in a folder."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from donkey.config.filling import own_files
from donkey.config.keys import Keys
from donkey.core.commit import Claim
from donkey.core.errors import ConfigError, DataError, DonkeyError, for_a_log, printable
from donkey.core.fields import DryRun
from donkey.core.paths import display
from donkey.core.report import Report
from donkey.core.secrets import scrub_text
from donkey.core.services import injected
from donkey.files.changes import file_state
from donkey.jobs.inbox import Inbox, check_writable
from donkey.jobs.link import Link, log
from donkey.jobs.signals import Stop

EXTENSION_BY_KEY = {"input.sheet": ".xlsx", "input.record": ".json"}


@dataclass(frozen=True, kw_only=True)
class Watcher(Link):
    """Runs the job for each file in a folder, in name order, and then moves the file away."""

    dirname: Path
    """The folder. Each file in it becomes `input.filename` in turn."""
    pattern: tuple[str, ...] = ("*",)
    """Which files to take, as `*.csv,*.tsv`, in any letter case. Never hidden or temporary ones."""
    completed: Path | None = None
    """Where a file goes when it is done. Default: `completed` in the folder."""
    errors: Path | None = None
    """Where a bad file goes, with `NAME.error.txt`. Default: `errors` in the folder."""
    settle: float = 2.0
    """How many seconds a file must be unchanged to count as completely written."""
    dry_run: DryRun = False
    stop: Stop = injected(Stop)
    delegate: Link

    def __post_init__(self) -> None:
        if not self.dirname.is_dir():
            raise ConfigError(f"watch.dirname: there is no folder {display(self.dirname)}")
        if not self.pattern or any("/" in pattern for pattern in self.pattern):
            raise ConfigError("watch.pattern must match names in the folder itself, as *.csv does")
        if not 0 <= self.settle < float("inf"):
            raise ConfigError("watch.settle must be 0 or more seconds")
        taken = self.dirname.resolve(), self._inbox.working.resolve()
        for key, folder in {"completed": self.completed, "errors": self.errors}.items():
            if folder and folder.resolve() in taken:
                raise ConfigError(f"watch.{key} needs a folder of its own")

    def sample(self, keys: Keys) -> Keys:
        if "input.filename" in keys:
            raise ConfigError(
                "the watcher sets input.filename", "Leave it out, and use watch.pattern."
            )
        path = self.dirname / self.pattern[0]
        if not path.suffix or glob.has_magic(path.suffix):
            # The extension picks the Slurper, and so which keys are known.
            telling = (ext for key, ext in EXTENSION_BY_KEY.items() if key in keys)
            path = path.with_suffix(next(telling, path.suffix.rstrip("*")))
        claim = self._inbox.in_place(path)
        for own in own_files(keys):
            claim.keep_out(own)
        return _keys_for_claim(keys, claim)

    def next_file(self, keys: Keys) -> Keys:
        """The keys for the first file that waits, which stays where it is."""
        if not (files := self._inbox.ready(0, self.stop)):
            raise DataError(f"no file waits in {display(self.dirname)}")
        return _keys_for_claim(keys, self._inbox.in_place(next(iter(files))))

    def run(self, keys: Keys) -> Report:
        total, outcomes = Report(dry_run=self.dry_run), []
        try:
            with self.stop.catching_sigterm():
                for claim in self._claims(keys):
                    outcomes.append(self._process(keys, claim, total))
            if failed := outcomes.count(False):
                where = "" if self.dry_run else f": see {display(self._errors)}"
                raise DataError(f"{failed} of {len(outcomes)} files failed{where}")
        except (DonkeyError, KeyboardInterrupt) as error:
            error.report = total  # type: ignore[union-attr]
            raise
        return total

    def _claims(self, keys: Keys) -> Iterator[Claim]:
        """What an earlier run left, then each file that waits, claimed when its turn comes."""
        inbox, moving = self._inbox, not self.dry_run
        left_over, ready = inbox.left_over(), inbox.ready(self.settle, self.stop)
        _refuse_to_replace_in_turn(keys, len(left_over) + len(ready))
        if moving and (left_over or ready):
            for folder in (inbox.working, self._completed, self._errors):
                check_writable(folder)
        yield from (claim for claim in left_over if not self.stop.is_set())
        for path, listed in ready.items():
            # In a long sweep, a file may be removed or written anew before its turn.
            if not self.stop.is_set() and file_state(path) == listed:
                yield inbox.claim(path) if moving else inbox.in_place(path)

    def _process(self, keys: Keys, claim: Claim, total: Report) -> bool:
        """Run the job on one file and move it. False means that the file was bad."""
        fault = ""
        try:
            total.include_run(self._load(keys, claim))
        except BaseException as error:
            if not (isinstance(error, DonkeyError) and error.caused_by_input):
                if not self.dry_run:
                    self._inbox.put_back(claim)
                raise
            fault = scrub_text(str(error), keys.secrets()) or type(error).__name__
            log.error("%s: failed: %s", printable(claim.path.name), for_a_log(fault))
        if not self.dry_run:
            self._inbox.file_away(claim, self._errors if fault else self._completed, fault)
        return not fault

    def _load(self, keys: Keys, claim: Claim) -> Report:
        before = file_state(claim.path)
        report = self.delegate.run(_keys_for_claim(keys, claim))
        if file_state(claim.path) != before:  # During the commit: the Slurper checks until then.
            raise DataError(
                f"in doubt: it changed while {report.written:,} of its rows were loaded",
                "Raise watch.settle, or have its writer rename it when it is complete.",
            )
        return report

    @property
    def _inbox(self) -> Inbox:
        return Inbox(self.dirname, self.pattern)

    @property
    def _completed(self) -> Path:
        return self.completed or self.dirname / "completed"

    @property
    def _errors(self) -> Path:
        return self.errors or self.dirname / "errors"


def _keys_for_claim(keys: Keys, claim: Claim) -> Keys:
    return replace(keys.changed({"input.filename": claim.path}), claim=claim)


def _refuse_to_replace_in_turn(keys: Keys, waiting: int) -> None:
    for key in keys if waiting > 1 else ():
        if key.endswith(".mode") and keys[key].lower() == "replace":
            raise ConfigError(
                f"{waiting} files wait, and with {key}=replace each would wipe out the one before",
                "Leave one file in the folder, or use append or upsert.",
            )
