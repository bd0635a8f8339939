"""The first pass: every record has its say in the schema, and its values' places are noted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from donkey.core import pool
from donkey.core.errors import DataError
from donkey.formats.json.careful import fault_in
from donkey.formats.json.scanning import scanned
from donkey.formats.json.shapes import Shape
from donkey.formats.json.tokens import ARRAY, BOOLEAN, NULL, NUMBER, OBJECT, STRING
from donkey.formats.json.values import Values
from donkey.formats.lines import Block
from donkey.types.json_values import MOST_COLUMNS


@dataclass(frozen=True)
class Index:
    """What a block holds."""

    lines: Values
    bad: list[int]
    """The lines that are neither blank nor records."""

    @classmethod
    def of(cls, block: Block) -> "Index":
        lines, broken = scanned(block.data, finite=False)
        others = lines.where(NULL | BOOLEAN | NUMBER | STRING | ARRAY)
        lines.items = None
        return cls(lines, sorted([*broken, *others.tolist()]))


class Survey:
    def __init__(self, most_rows: int | None) -> None:
        self.shape = Shape()
        self.rows = 0
        self.first_bad: DataError | None = None
        self._most_rows = most_rows

    @property
    def enough(self) -> bool:
        return self._most_rows is not None and self.rows >= max(self._most_rows, 1)

    def take(self, blocks: Iterable[Block]) -> Iterator[Index]:
        """Learn from a file, as far as is needed."""
        # A row limit must not read ahead, into faults that lie beyond it.
        each = pool.mapped if self._most_rows is None else map
        for block, index in each(lambda block: (block, Index.of(block)), blocks):
            self._learn(block, index)
            yield index
            if self.enough:
                break

    def _learn(self, block: Block, index: Index) -> None:
        records, known = index.lines.where(OBJECT), self.shape.fields
        self.rows += len(records) + len(index.bad)
        if index.bad and not self.first_bad:
            self.first_bad = block.error(index.bad[0], *fault_in(block.split()[index.bad[0]]))
        new = [values for name, values in index.lines.fields.items() if name not in known]
        for values in new[MOST_COLUMNS - len(known) :]:
            line = values.held_by(records)[0]
            raise block.error(
                int(line), f"the records have more than {MOST_COLUMNS:,} different keys"
            )
        self.shape.add(index.lines, MOST_COLUMNS)
