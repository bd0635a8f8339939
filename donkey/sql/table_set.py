"""How a part knows that its Job is one of those that the link `tables` runs."""

from dataclasses import dataclass, field

from donkey.core.schema import fold_name
from donkey.core.services import Service
from donkey.sql.dialects import Table
from donkey.sql.structure.model import Structure


@dataclass(frozen=True)
class PlannedLoad:
    """What a database is told of each table, before the first one's rows."""

    name: str
    table: Table
    mode: str
    prefix: str
    may_add_columns: bool = False


@dataclass(eq=False)
class TableSet(Service):
    names: list[str] = field(default_factory=list)
    """The tables as the source names them, in the order of their Jobs. Empty without `tables`."""
    current: str | None = None
    """The one whose Job is running."""
    structures: Structure = field(default_factory=dict)
    """Those of the source's tables, where it is a database and the target is SQL."""
    verbatim: set[str] = field(default_factory=set)
    """The tables whose values go as they are stored."""


def child_job(name: str, column: str) -> str:
    """What a child table goes by among the tables, though its parent's Job fills it."""
    return f"{name}\0{fold_name(column)}"
