"""Opening a workbook, and picking its sheet."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from tempfile import NamedTemporaryFile
from typing import BinaryIO
from xml.etree.ElementTree import ParseError

from polars.exceptions import PolarsError

from donkey.core.errors import ColumnError, DataError, did_you_mean
from donkey.core.extras import needing
from donkey.core.schema import folded
from donkey.formats.xlsx.package import Package, has_sure_early_dates
from donkey.formats.xlsx.sheet import Sheet
from donkey.formats.xlsx.slicing import is_long, write_slices

with needing("xlsx"):
    import python_calamine as calamine

FAULTS = (
    *(calamine.CalamineError, zipfile.BadZipFile, zlib.error, ParseError, PolarsError),
    *(KeyError, ValueError, EOFError, OSError, NotImplementedError, RuntimeError),
)
HINTS = {
    "Cannot detect file format": "It is cut off, or only named like one. If it is CSV, set"
    " {}.slurper=csv",
    "Cell limit": "A stray cell may stand far from the table: Ctrl+End in a spreadsheet finds it.",
}
"""By calamine's words."""


@contextmanager
def named_faults(source: str, prefix: str) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError as error:
        raise DataError(f"{source} has a password", "Save a copy without one.") from error
    except FAULTS as error:
        hints = (hint.format(prefix) for words, hint in HINTS.items() if words in str(error))
        raise DataError(f"{source} can't be read as a workbook: {error}", *hints) from error


class Workbook:
    def __init__(
        self,
        stream: BinaryIO,
        source: str,
        stated: str | None,
        most_rows: int | None,
        cleanup: ExitStack,
    ) -> None:
        """`stated` is the name or the number of the sheet to read, if any."""
        self._source, self._stated = source, stated
        self._package = Package.of(stream)
        self._sure_early_dates = has_sure_early_dates(stream)
        self._slices: dict[str, list[str]] = {}
        if self._package and (most_rows is not None or is_long(self._package)):
            with NamedTemporaryFile(suffix=".xlsx") as copy:
                self._slices = write_slices(self._package, copy, self._may_be_read, most_rows)
                copy.flush()
                self._package = Package(cleanup.enter_context(open(copy.name, "rb")))  # noqa: SIM115
                self._book = calamine.CalamineWorkbook.from_path(copy.name)
        else:
            stream.seek(0)
            self._book = calamine.CalamineWorkbook.from_filelike(stream)

    def sheet(self, key: str, note: Callable[[str], None]) -> Sheet:
        """The one that `key` names, or else the first with data, if any others hold only notes."""
        stated, further = self._stated, {name for own in self._slices.values() for name in own[1:]}
        tabs = [
            tab
            for tab in self._book.sheets_metadata
            if tab.typ == calamine.SheetTypeEnum.WorkSheet and tab.name not in further
        ]
        names = [tab.name for tab in tabs]
        if stated:
            return self._sheet(self._named(stated, names, key))
        filled = [(tab, sheet) for tab in tabs if (sheet := self._sheet(tab.name)).is_filled]
        visible = [s for tab, s in filled if tab.visible == calamine.SheetVisibleEnum.Visible]
        if not filled:
            raise DataError(f"{self._source} is empty: it has no header and no rows")
        first, *others = visible or [sheet for _, sheet in filled]
        if first.is_table and not any(sheet.is_table for sheet in others):
            others = []
        if others:
            raise DataError(
                f"{self._source} has data in more than one sheet:"
                f" {', '.join(sheet.name for sheet in (first, *others))}",
                f"Choose one, as in {key}={first.name}",
            )
        unread = [
            sheet.name if any(sheet is s for s in visible) else f"the hidden {sheet.name}"
            for _, sheet in filled
            if sheet is not first
        ]
        if unread:
            note(f"{self._source}: read the sheet {first.name}, not {', '.join(unread)}")
        return first

    def _named(self, stated: str, names: list[str], key: str) -> str:
        if fits := [name for name in names if folded(name) == folded(stated)]:
            return stated if stated in fits else fits[0]
        if stated.isdecimal() and 0 < int(stated) <= len(names):
            return names[int(stated) - 1]
        raise ColumnError(
            f"{key}: {self._source} has no sheet {stated}",
            did_you_mean(stated, names) or f"The sheets are: {', '.join(names)}",
        )

    def _may_be_read(self, name: str) -> bool:
        return not self._stated or self._stated.isdecimal() or folded(name) == folded(self._stated)

    def _sheet(self, name: str) -> Sheet:
        load = partial(self._book.get_sheet_by_name, load_merged_cells=False)
        slices = self._slices.get(name, [name])
        return Sheet(self._source, slices, load, self._package, self._sure_early_dates)
