"""Text files that have a header before the first row, and a footer after the last."""

import re
from dataclasses import dataclass

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.fields import Template
from donkey.spitters.text import TextOutput, TextWriter

ROW_COUNT = re.compile("@ROW_COUNT@", re.IGNORECASE)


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
