"""How a preview looks."""

import sys
from collections.abc import Iterator
from itertools import pairwise

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from donkey.core.errors import printable
from donkey.core.schema import Column, Schema
from donkey.launch.previewing import Preview
from donkey.types.names import type_name
from donkey.types.text import text_of

WIDEST_CELL = 40
CELL_MARGINS = 3
PIPE_WIDTH = 200
MOST_BAD_ROWS = 3
MOST_LINES = 40


def show(preview: Preview, *, with_outputs: bool = True) -> None:
    console = Console(highlight=False, width=None if sys.stdout.isatty() else PIPE_WIDTH)

    def say(heading: str, text: str = "", style: str = "bold") -> None:
        lines = "\n".join(printable(line, keep="\t") for line in text.splitlines())
        console.print(Text.assemble((printable(heading), style), lines), soft_wrap=True)

    for note in preview.notes:
        say(note, style="dim")
    for name, own in preview.tables.items():
        say(f"table {name}")
        show(own, with_outputs=with_outputs)
    if preview.tables:
        return
    for (_, before), (name, after) in pairwise(preview.stages):
        changes = "; ".join(_list_changes(before, after))
        say(f"{name}: ", changes or "leaves the columns as they are")
    for table in _lay_out_tables(preview, console.width):
        console.print(table)
    if preview.rows.is_empty():
        none = f"No row came through, of the first {preview.read:,}."
        say(none if preview.read else "The input has no rows.", style="yellow")
    for row in preview.bad[:MOST_BAD_ROWS]:
        say("bad row: ", str(row.error()), "bold red")
    if len(preview.bad) > MOST_BAD_ROWS:
        say(f"{len(preview.bad):,} of the first {preview.read:,} rows are bad.", style="red")
    for target, text in preview.outputs if with_outputs else ():
        if text is None:
            say(f"{target} would get these rows.")
        else:
            lines = text.splitlines()
            say(f"{target} would get:")
            say("", "\n".join(lines[:MOST_LINES] + ["…"] * (len(lines) > MOST_LINES)))


def _list_changes(before: Schema, after: Schema) -> Iterator[str]:
    old, new = ({column.name: type_name(column) for column in s} for s in (before, after))
    listed = {
        "adds": [name for name in new if name not in old],
        "drops": [name for name in old if name not in new],
        "makes": [f"{name} {kind}" for name, kind in new.items() if old.get(name, kind) != kind],
    }
    yield from (f"{verb} {', '.join(names)}" for verb, names in listed.items() if names)
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield "reorders the columns"


def _lay_out_tables(preview: Preview, width: int) -> Iterator[Table]:
    """As many columns to a table as fit, so that none is squeezed."""
    groups: list[list[tuple[Column, list[Text]]]] = []
    room = 0
    for column in preview.stages[-1][1]:
        values = preview.rows.select(text_of(column)).to_series()
        cells = [_format_heading(column), *map(_format_cell, values)]
        needed = max(cell_len(line) for c in cells for line in c.plain.split("\n")) + CELL_MARGINS
        if needed > room:
            groups.append([])
            room = width - 1
        groups[-1].append((column, cells))
        room -= needed
    for group in groups:
        table = Table(box=box.ROUNDED, border_style="dim")
        for column, cells in group:
            table.add_column(cells[0], justify="right" if column.dtype.is_numeric() else "left")
        for row in zip(*(cells[1:] for _, cells in group), strict=True):
            table.add_row(*row)
        yield table


def _format_heading(column: Column) -> Text:
    return Text.assemble(printable(column.name), "\n", (type_name(column), "not bold cyan"))


def _format_cell(value: str | None) -> Text:
    if value is None:
        return Text("∅", "dim")
    text = Text(printable(value[: WIDEST_CELL + 1]))
    text.truncate(WIDEST_CELL, overflow="ellipsis")
    return text
