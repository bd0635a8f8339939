"""What `compare` found."""

from dataclasses import dataclass, field
from typing import Literal

from donkey.core.errors import list_some, printable
from donkey.core.report import format_count
from donkey.core.services import Service

Side = Literal["source", "target"]


@dataclass
class TableDifferences:
    """The counts are those of the changes that would make the target equal to the source."""

    inserts: int = 0
    """The rows that the target lacks."""
    updates: int = 0
    """The rows that it has with other values."""
    deletes: int = 0
    """The rows that only the target has."""
    unchanged: int = 0
    columns: list[str] = field(default_factory=list)
    """Those in which an update differs, and those that one side lacks."""
    only_in_source: list[str] = field(default_factory=list)
    only_in_target: list[str] = field(default_factory=list)
    """These two list columns."""
    missing_from: Side | None = None
    """The side that lacks the whole table."""
    keys: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)

    @property
    def same(self) -> bool:
        return not any((self.inserts, self.updates, self.deletes, self.columns, self.missing_from))

    def headline(self) -> str:
        if self.same:
            return f"the same {format_count(self.unchanged, 'row')}"
        if self.missing_from:
            rows = format_count(self.inserts + self.deletes, "row")
            return f"the {self.missing_from} lacks this table of {rows}"
        return (
            f"{format_count(self.inserts, 'row')} missing, {self.updates:,} changed,"
            f" {self.deletes:,} extra, {self.unchanged:,} the same"
        )

    def details(self) -> list[str]:
        lacking = {*self.only_in_source, *self.only_in_target}
        columns = {
            "columns that differ": [name for name in self.columns if name not in lacking],
            "columns that the target lacks": self.only_in_source,
            "columns that only the target has": self.only_in_target,
        }
        listed = [f"{what}: {list_some(names)}" for what, names in columns.items() if names]
        return [*listed, *self.examples]


@dataclass(repr=False)
class Differences(Service):
    """How a target differs from a source, table by table."""

    tables: dict[str, TableDifferences] = field(default_factory=dict)
    same: bool = True
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, table: TableDifferences) -> None:
        self.tables[name] = table
        self.same &= table.same

    def mark_missing(self, name: str, side: Side) -> None:
        self.tables[name].missing_from, self.same = side, False

    def summary(self) -> str:
        lines = []
        for name, table in self.tables.items():
            lines += [f"{name}: {table.headline()}", *(f"  {line}" for line in table.details())]
        if len(self.tables) > 1:
            count = sum(not table.same for table in self.tables.values())
            verdict = f"{count:,} different" if count else "all the same"
            lines.append(f"{len(self.tables):,} tables: {verdict}")
        return "\n".join(map(printable, lines))

    __str__ = summary

    def __bool__(self) -> bool:
        """Or `assert donkey.compare(...)` could never fail."""
        raise TypeError("the result of compare is not true or false: use its .same")

    def __repr__(self) -> str:
        """On one line, which pytest shows for a failed assertion."""
        different = (
            "; ".join([f"{name}: {table.headline()}", *table.details()])
            for name, table in self.tables.items()
            if not table.same
        )
        return f"<Differences: {printable(' | '.join(different)) or 'none'}>"
