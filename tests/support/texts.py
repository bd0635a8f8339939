"""Awkward text, and rows of it for a job to read."""

from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl
from hypothesis import strategies as st

from donkey import Batch, Column, Schema, Source

AWKWARD = [
    *["it's D:\\new\\", "5%", ":name", "$1", "😀", "é", "a\nb", "a\r\nb", "\r", "", " ", "null"],
    *["'", "''", '"', "`", "\\", "\\'", "--", "/*", "*/", ";", "$$", "$(x)", "&x", "@ID@", "{}"],
    *["\ngo\n", "\n/\n", "\n.quit\n", "\n\\q\n", "\ndelimiter x\n", "\\.", "]]>", "<b>", ",", "\t"],
]


def texts(lacking=""):
    letters = st.characters(codec="utf-8", exclude_characters=lacking)
    marks = [mark for mark in [*AWKWARD, "\0", "\x1a"] if not set(mark) & set(lacking)]
    return st.lists(st.sampled_from(marks) | letters, max_size=5).map("".join)


@dataclass
class Given:
    """A Slurper. A list of text is an untyped column; a Series is a typed one."""

    columns: dict
    size: int = 10_000

    @contextmanager
    def open(self):
        typed = {name for name, values in self.columns.items() if isinstance(values, pl.Series)}
        rows = pl.DataFrame(
            [
                v.alias(n) if n in typed else pl.Series(n, v, pl.String)
                for n, v in self.columns.items()
            ]
        )
        schema = Schema(Column(s.name, s.dtype, untyped=s.name not in typed) for s in rows)
        starts = range(0, rows.height, self.size)
        yield Source(
            schema, [Batch.of(rows.slice(at, self.size), "given", at + 1) for at in starts]
        )


def written(launch, keys, columns, name="out.sql", size=10_000):
    """Launch a job with these `output.` keys, and give the text of its file."""
    keys = {f"output.{key}": value for key, value in {"filename": name, **keys}.items()}
    launch(keys, slurper=Given(columns, size))
    with open(name, newline="", encoding=keys.get("output.encoding", "utf-8")) as file:
        return file.read()
