"""What a job did."""

from collections.abc import Callable
from dataclasses import dataclass, field

from donkey.core.services import Service

Note = Callable[[str], None]
"""Tells the user something, as `Report.note` does."""

COUNTS = ("read", "written", "filtered", "rejected", "added", "skipped")
FEW_TARGETS = 4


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
    tables: dict[str, "Report"] = field(default_factory=dict)
    """With the key `tables`, each table's own counts."""
    subset: dict[str, int] = field(default_factory=dict)
    """Of a table in a subset: how many rows came as `chosen`, `child`, `parent` or `whole`."""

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
        self.subset = other.subset or self.subset
        for name, counts in other.tables.items():
            self.tables.setdefault(name, Report(dry_run=other.dry_run)).include_run(counts)

    def summary(self) -> str:
        return "\n".join(self.summary_lines())

    def summary_lines(self) -> list[str]:
        """The run on one line or, if it has several tables, with one for each and for each note."""
        if len(self.tables) < 2:
            return ["; ".join([self._counts(self.targets), *self.notes])]
        tables = (f"{name}: {own._counts(own.targets)}" for name, own in self.tables.items())
        return [*tables, f"{len(self.tables):,} tables: {self._counts([])}", *self.notes]

    def _reasons(self) -> str:
        listed = ", ".join(f"{count:,} {reason}" for reason, count in self.subset.items())
        return f" ({listed})" if listed else ""

    def _counts(self, targets: list[str]) -> str:
        read = f"read {format_count(self.read, 'row')}"
        if len(self.tables) == 1:
            read += next(iter(self.tables.values()))._reasons()
        read += self._reasons()
        wrote = f"{'would write' if self.dry_run else 'wrote'} {self.written:,}"
        where = " and ".join(targets)
        if len(targets) > FEW_TARGETS:
            where = f"{targets[0]}, {targets[1]} and {len(targets) - 2:,} more"
        counts = [
            read,
            *([f"added {self.added:,}"] if self.added else []),
            f"{wrote} to {where}" if targets else wrote,
            f"filtered {self.filtered:,}",
            f"rejected {self.rejected:,}"
            + (f" to {self.rejects_file}" if self.rejects_file else ""),
            *([f"skipped {self.skipped:,} empty or header"] if self.skipped else []),
        ]
        return f"{', '.join(counts)} in {self.seconds:.2f} s"


def format_count(count: int, noun: str) -> str:
    """
    >>> format_count(1, "row"), format_count(1200, "bad row")
    ('1 row', '1,200 bad rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
