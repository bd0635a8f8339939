"""What a job did."""

from dataclasses import dataclass, field

from donkey.core.services import Service

COUNTS = ("read", "written", "filtered", "rejected", "added", "skipped")


@dataclass
class Report(Service):
    """The counts of one run, in which read + added = written + filtered + rejected.

    After a failure, `written` counts the rows that were staged, and `targets` holds only the
    outputs that were committed.
    """

    read: int = 0
    written: int = 0
    filtered: int = 0
    rejected: int = 0
    added: int = 0
    skipped: int = 0
    """Empty rows and repeated headers, which are not among those read."""
    seconds: float = 0.0
    targets: list[str] = field(default_factory=list)
    rejects_file: str | None = None
    notes: list[str] = field(default_factory=list)
    dry_run: bool = False

    def note(self, text: str) -> None:
        """Tell the user something in the summary, such as which lines were skipped."""
        if text not in self.notes:
            self.notes.append(text)

    def include(self, other: "Report") -> None:
        """Add other counts to these."""
        for count in COUNTS:
            setattr(self, count, getattr(self, count) + getattr(other, count))

    def include_run(self, other: "Report") -> None:
        """Add a whole run: its counts, what it committed, and its notes."""
        self.include(other)
        self.targets = list(dict.fromkeys([*self.targets, *other.targets]))
        self.notes = list(dict.fromkeys([*self.notes, *other.notes]))
        self.rejects_file = other.rejects_file or self.rejects_file

    def summary(self) -> str:
        """The run on one line."""
        read = f"read {self.read:,} row{'' if self.read == 1 else 's'}"
        wrote = f"{'would write' if self.dry_run else 'wrote'} {self.written:,}"
        counts = [
            read,
            *([f"added {self.added:,}"] if self.added else []),
            f"{wrote} to {' and '.join(self.targets)}" if self.targets else wrote,
            f"filtered {self.filtered:,}",
            f"rejected {self.rejected:,}"
            + (f" to {self.rejects_file}" if self.rejects_file else ""),
            *([f"skipped {self.skipped:,} empty or header"] if self.skipped else []),
        ]
        return "; ".join([f"{', '.join(counts)} in {self.seconds:.2f} s", *self.notes])
