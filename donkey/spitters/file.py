"""Rows into a text file, through a template."""

import codecs
import re
from dataclasses import dataclass

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.fields import Template
from donkey.core.schema import Schema
from donkey.files.names import extension
from donkey.spitters.text import FramedOutput, FramedWriter, as_lines
from donkey.sql.dialects import DialectName
from donkey.templates.choosing import EscapeName, build_escape, guess_escape
from donkey.templates.escaping import Cells, Renderer, TokenRenderer


@dataclass(frozen=True, kw_only=True)
class FileSpitter(FramedOutput):
    """Writes a template for each row, and escapes each value to suit the quotes around it."""

    template: Template | None = None
    """The text for each row, with `@COLUMN@` tokens. A line end follows it."""
    jinja: Template | None = None
    """The text for each row in Jinja2, instead of `template`."""
    escape: EscapeName | None = None
    """How to escape values. Default: from `dialect`, the extension, or a leading SQL keyword."""
    dialect: DialectName | None = None
    """The database that will run the SQL. If unset, a value that databases would read
    differently makes a bad row."""
    spreadsheet: bool | None = None
    """In CSV, whether to put `'` before text that looks like a formula. If unset, it is a bad
    row."""

    def __post_init__(self) -> None:
        super().__post_init__()
        key = self.prefix
        if self.template and self.jinja:
            raise ConfigError(f"set {key}.template or {key}.jinja, but not both")
        if not (self.template or self.jinja):
            raise ConfigError(f"{key}.template is missing", f"Or set {key}.jinja.")
        if self.dialect and self.escape not in (None, "sql"):
            raise ConfigError(f"{key}.dialect is for SQL, but {key}.escape is {self.escape}")
        if self.dialect == "mysql" and codecs.lookup(self.encoding).name != "utf-8":
            raise ConfigError(f"{key}.encoding must be utf-8: a script for MySQL says that it is")
        for option in ("template", "jinja"):
            self.check_encodable(getattr(self, option) or "", f"{key}.{option}")

    def open(self, schema: Schema) -> "TemplateWriter":
        return TemplateWriter(self, self._renderer(schema))

    def _renderer(self, schema: Schema) -> Renderer:
        text, suffix = as_lines(self.template or self.jinja), extension(self.path)
        key = f"{self.prefix}.{'jinja' if self.jinja else 'template'}"
        header = as_lines(self.header)
        name = self.escape or guess_escape(text, suffix, self.dialect, header)
        escape = build_escape(name, text, suffix, self.dialect, key, header, self.spreadsheet)
        renderer: Renderer
        if self.template:
            renderer = TokenRenderer(text, schema, escape, self.line_end)
        else:
            from donkey.templates.jinja.renderer import JinjaRenderer

            renderer = JinjaRenderer(text, schema, escape, self.line_end)
        if not renderer.needs:
            self._refuse_other_syntax(text, schema, key)
        return renderer

    def _refuse_other_syntax(self, text: str, schema: Schema, key: str) -> None:
        """A template that uses no column may have been given to the wrong key."""
        pattern, other = (
            ("@([^@]+)@", "template") if self.jinja else (r"\{\{ *(\w+).*?\}\}", "jinja")
        )
        for found in re.finditer(pattern, text):
            if schema.find(found[1], key):
                raise ConfigError(
                    f"{key} would write {found[0]} as it is, and no value",
                    f"That way to name a column belongs in {self.prefix}.{other}.",
                )


class TemplateWriter(FramedWriter):
    def __init__(self, keys: FileSpitter, renderer: Renderer) -> None:
        super().__init__(keys)
        self.needs = renderer.needs
        self._renderer = renderer

    def encode(self, batch: Batch) -> Batch:
        cells = Cells(batch.rows if batch.rows.width else batch.ids.to_frame())
        texts = self._renderer.render(cells)
        self.refuse_unencodable(texts, batch.rows, cells.refusals)
        return batch.with_rows(pl.DataFrame({"text": texts})).reject(cells.refusals.faults)
