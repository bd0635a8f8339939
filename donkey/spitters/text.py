"""What Spitters of text share: the encoding, the line end, and a header and a footer."""

import codecs
import re
from dataclasses import dataclass

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import ConfigError, quote_value
from donkey.core.fields import Separator, Template
from donkey.files.decoding import codec
from donkey.formats.pieces import Refusals, concatenate_cells
from donkey.spitters.base import FileOutput, FileWriter
from donkey.types.text import as_text

NEWLINES = {"lf": "\n", "crlf": "\r\n", "cr": "\r"}
ROW_COUNT = re.compile("@ROW_COUNT@", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class TextOutput(FileOutput):
    encoding: str = "utf-8"
    """The file's encoding. A row with a character that it lacks is a bad row."""
    newline: Separator = "lf"
    """The line end: `lf`, `crlf` or `cr`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        codec(self.encoding, f"{self.prefix}.encoding")
        if self.line_end not in NEWLINES.values():
            raise ConfigError(
                f"{self.prefix}.newline: {quote_value(self.newline)} is not lf, crlf or cr"
            )

    @property
    def line_end(self) -> str:
        return NEWLINES.get(self.newline.strip(" ").lower(), self.newline.strip(" "))

    def find_unencodable(self, text: str) -> str:
        """The first character that the encoding lacks, or would turn into another."""
        if text.encode(self.encoding, "replace").decode(self.encoding, "replace") == text:
            return ""
        return text if len(text) == 1 else next(filter(self.find_unencodable, text), text)

    def check_encodable(self, text: str, key: str) -> None:
        if lacking := self.find_unencodable(text):
            raise ConfigError(
                f"{key}: {self.prefix}.encoding={self.encoding} lacks {quote_value(lacking)}"
            )


class TextWriter(FileWriter):
    def __init__(self, output: TextOutput) -> None:
        super().__init__(output.stage())
        self._output = output
        self._is_utf8 = codecs.lookup(output.encoding).name == "utf-8"
        self._encoder = codecs.getincrementalencoder(output.encoding)()

    def refuse_unencodable(self, texts: pl.Series, rows: pl.DataFrame, refusals: Refusals) -> None:
        """`texts` is what would be written for each of `rows`."""
        output = self._output
        if self._is_utf8 or not output.find_unencodable(texts.str.join("").item()):
            return
        hint = f"{output.prefix}.encoding=utf-8 has every character."
        columns = {values.name: as_text(values).to_list() for values in rows}
        for at, text in enumerate(texts):
            if text and (lacking := output.find_unencodable(text)):
                name = next(
                    (n for n, cells in columns.items() if lacking in (cells[at] or "")), None
                )
                value = quote_value(columns[name][at] if name else text)
                reason = f"{value} holds {quote_value(lacking)}, which {output.encoding} lacks"
                refusals.faults.setdefault(at, Fault(reason, name, hint))

    def write_lines(self, text: str) -> None:
        """Text of the job's own, whose lines end in LF."""
        self.stream.write(self._encoder.encode(text.replace("\n", self._output.line_end)))

    def write_texts(self, texts: pl.Series) -> None:
        """With nothing between them."""
        if self._is_utf8:
            self.stream.write(concatenate_cells(texts))
        else:
            self.stream.write(self._encoder.encode(texts.str.join("").item()))

    def finish(self) -> None:
        self.stream.write(self._encoder.encode("", final=True))


@dataclass(frozen=True, kw_only=True)
class FramedOutput(TextOutput):
    header: Template | None = None
    """Text before the first row."""
    footer: Template | None = None
    """Text after the last row. `@ROW_COUNT@` is the number of rows written."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if ROW_COUNT.search(self.header or ""):
            raise ConfigError(
                f"{self.prefix}.header: the rows are not yet counted there",
                f"@ROW_COUNT@ belongs in {self.prefix}.footer.",
            )
        self.check_encodable(self.header or "", f"{self.prefix}.header")
        self.check_encodable(self.footer or "", f"{self.prefix}.footer")


class FramedWriter(TextWriter):
    """A format defines `encode`, whose one column holds each row's text with its line end."""

    def __init__(self, output: FramedOutput) -> None:
        super().__init__(output)
        self._footer, self._rows = as_lines(output.footer), 0
        self.write_lines(as_lines(output.header))

    def append(self, encoded: Batch) -> None:
        self._rows += len(encoded)
        self.write_texts(encoded.rows.to_series())

    def finish(self) -> None:
        self.write_lines(ROW_COUNT.sub(str(self._rows), self._footer))
        super().finish()


def as_lines(text: str | None) -> str:
    """The text with LF between its lines and after the last, or nothing for no text."""
    return text.replace("\r\n", "\n").removesuffix("\n") + "\n" if text else ""
