"""How a Spitter knows that its Job is one of those that the link `tables` runs."""

from dataclasses import dataclass, field

from donkey.core.services import Service


@dataclass(eq=False)
class TableSet(Service):
    names: list[str] = field(default_factory=list)
    """The tables as the source names them, in the order of their Jobs. Empty without `tables`."""
    current: str | None = None
    """The one whose Job is running."""
