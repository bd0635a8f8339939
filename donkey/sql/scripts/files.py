"""The file of a script, to which the Writers of its tables add their rows."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from donkey.core.paths import STANDARD_STREAM
from donkey.core.report import Note
from donkey.core.schema import Column
from donkey.files.names import compression
from donkey.files.spooling import ByteSpool, Span
from donkey.files.staging import DirectFile, writing
from donkey.sql.dialects import Dialect
from donkey.sql.scripts.foreign_keys import layout_for
from donkey.sql.scripts.layout import Layout, Section
from donkey.sql.structure.translation import Translator, define_plain_table
from donkey.sql.table_set import TableSet


class Script:
    """The file of one table, which is written as its rows come."""

    def __init__(self, file: DirectFile, path: Path, dialect: Dialect, note: Note) -> None:
        self.file, self.layout, self._path, self._note = file, Layout(dialect), path, note

    def add(self, name: str, section: Section, columns: Sequence[Column] | None) -> None:
        """With `columns`, the table is made if it is missing."""
        self._place(name, section, columns)
        with writing(self.file.name):
            self._open()
            self._write(self.layout.before_rows(section))

    def write_rows(self, section: Section, statements: bytes) -> None:
        with writing(self.file.name):
            self.file.stream.write(statements)
            self.file.write_behind()

    def prepare(self) -> None:
        with writing(self.file.name):
            self._write(self.layout.after_rows(self.layout.sections[-1]))
            self._write(self.layout.closing())
            self.file.prepare()

    def commit(self) -> None:
        self.file.commit()

    def abort(self) -> None:
        self.file.abort()

    def _place(self, name: str, section: Section, columns: Sequence[Column] | None) -> None:
        if columns:
            section.structure = define_plain_table(
                self.layout.dialect, self._note, section.table, columns
            )
        self.layout.add(section)

    def _open(self) -> None:
        name = self._path.stem if compression(self._path) else self._path.name
        name = "SCRIPT" if self._path == STANDARD_STREAM else re.sub(r"[\r\n]", "?", name)
        command = self.layout.dialect.client.format(file=shlex.quote(name))
        self.file.stream.write(f"-- Run with: {command}\n".encode())
        self._write(self.layout.opening())

    def _write(self, statements: list[str]) -> None:
        self.file.stream.write("".join(f"{statement};\n" for statement in statements).encode())


class SpooledScript(Script):
    """Its rows wait on disk, since what comes before them is known only after the last."""

    def __init__(self, file: DirectFile, path: Path, dialect: Dialect, note: Note) -> None:
        super().__init__(file, path, dialect, note)
        self._spool = ByteSpool()
        self._rows: dict[Section, list[Span]] = {}

    def add(self, name: str, section: Section, columns: Sequence[Column] | None) -> None:
        self._place(name, section, columns)
        self._rows[section] = []

    def write_rows(self, section: Section, statements: bytes) -> None:
        self._rows[section].append(self._spool.put(statements))

    def prepare(self) -> None:
        with writing(self.file.name):
            self._open()
            for section, spans in self._rows.items():
                self._write(self.layout.before_rows(section))
                self.file.stream.writelines(map(self._spool.get, spans))
                self._write(self.layout.after_rows(section))
            self._write(self.layout.closing())
            self.file.prepare()
        self._spool.close()

    def abort(self) -> None:
        self._spool.close()
        super().abort()


class SetScript(SpooledScript):
    """The file of several tables, which are all made before the first one's rows."""

    def __init__(
        self, file: DirectFile, path: Path, dialect: Dialect, note: Note, tables: TableSet
    ) -> None:
        super().__init__(file, path, dialect, note)
        self.layout, self._sources = layout_for(dialect), tables.structures
        self._translator = Translator(dialect, note, self._sources, tables.names)
        self._names: list[str] = []
        self._is_one_table = len(tables.names) == 1
        self._to_come = set(tables.names)
        self._awaited: set[str] = set()
        """The tables still to come that earlier ones refer to."""

    def _place(self, name: str, section: Section, columns: Sequence[Column] | None) -> None:
        if columns:
            section.structure = made = self._translator.define(name, section.table, columns)
            section.table = section.table.without(
                [c.name for c in made.columns.values() if c.generated]
            )
        if source := self._sources.get(name):
            self._awaited |= self._to_come.intersection(source.parents)
            section.is_own, section.is_circular = bool(columns), bool(self._awaited)
        else:
            # A file's new table has no foreign keys. Other modes are for tables that are there.
            section.is_own = bool(columns) and section.mode == "append"
            is_lone_upsert = bool(columns) and section.mode == "upsert" and self._is_one_table
            section.is_circular = False if section.is_own or is_lone_upsert else None
        self._to_come.discard(name)
        self._awaited.discard(name)
        self.layout.add(section)
        self._names.append(name)

    def prepare(self) -> None:
        for section, name in zip(self.layout.sections, self._names, strict=True):
            if section.structure:
                keys = self._translator.foreign_keys(name)
                section.structure = replace(section.structure, foreign_keys=keys)
        super().prepare()
