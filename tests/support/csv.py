"""Running the CSV parts as a user would, and seeing exactly what they give."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

from donkey import Specification, Trebuchet
from donkey.formats import table_text


@dataclass
class Table:
    """A Spitter that keeps what it is given."""

    names: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    report: object = None

    def open(self, schema):
        self.names = schema.names
        return self

    def write(self, batch):
        self.rows += map(list, batch.rows.rows())

    def prepare(self):
        pass

    commit = abort = prepare

    @property
    def whole(self):
        return [self.names, *self.rows]


def read(content=None, filename="in.csv", rejects=0, **keys):
    """Read a file in the working directory, having written `content` to it."""
    if content is not None:
        Path(filename).write_bytes(content.encode() if isinstance(content, str) else content)
    keys = {f"input.{key}": value for key, value in {"filename": filename, **keys}.items()}
    keys |= {"rejects.max": rejects, "rejects.filename": "rejects.csv"}
    table = Table()
    table.report = Trebuchet().launch(Specification(keys), spitter=table)
    return table


@contextmanager
def blocks_of(size, head=None):
    """Put a border between blocks every few bytes."""
    with (
        patch.multiple(table_text, BLOCK_BYTES=size, HEAD_BYTES=head or size),
        patch("donkey.sniffing.footer.MOST_FOOTER_LINES", 4),
    ):
        yield
