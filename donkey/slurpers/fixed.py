"""Rows from fixed-width text."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.paths import display
from donkey.core.roles import Source
from donkey.core.schema import Schema
from donkey.files.decoding import codec
from donkey.files.reading import open_input
from donkey.formats.fixed_width import Fields, FixedFile, check_widths
from donkey.formats.table_text import TableText
from donkey.slurpers.base import FileInput
from donkey.sniffing.keys import RowKeys


@dataclass(frozen=True, kw_only=True)
class FixedSlurper(RowKeys, FileInput):
    """Reads lines in which each column has a fixed number of characters."""

    width: Mapping[str, int] = field(default_factory=dict)
    """The column's width in characters. List the columns from left to right."""
    header: bool | None = None
    """Whether the first row is a header. Default: only if it has the columns' names."""
    trim: bool = True
    """Drop the spaces around each value."""
    encoding: str = "utf-8"
    """The file's encoding, such as `cp1252`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_row_keys()
        check_widths(self.width, self.prefix)
        codec(self.encoding, f"{self.prefix}.encoding")
        if self.columns and len(self.columns) != len(self.width):
            raise ConfigError(f"{self.prefix}.columns must have a name for each width")

    @contextmanager
    def read(self) -> Iterator[Source]:
        paths, names = self.files(), list(self.columns or self.width)
        wanted, fields = set(names), Fields(self.width)

        def batches() -> Iterator[Callable[[], Batch]]:
            for path in paths:
                with open_input(path, self.progress) as stream:
                    text = TableText(stream, display(path), self, self.encoding)
                    file = FixedFile(text, fields, self, names, wanted)
                    yield from file.batches(self.report.note)

        yield Source(Schema.of_text(names), batches(), wanted.intersection_update)
