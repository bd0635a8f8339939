"""How a Slurper learns which of its table's rows are in the job's subset."""

from __future__ import annotations

from typing import TYPE_CHECKING

from donkey.core.services import Service

if TYPE_CHECKING:
    from donkey.subset.selection import Selection


class Subset(Service):
    def __init__(self) -> None:
        self.selections: dict[str, Selection] = {}
        """By `input.table`. A table that comes whole has none."""
