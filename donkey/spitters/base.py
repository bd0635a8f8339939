"""What every Spitter of files shares: where the file goes, and how it is committed."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.fields import Prefix
from donkey.core.paths import display
from donkey.core.report import Report
from donkey.core.roles import EncodingWriter, Spitter, Writer
from donkey.core.schema import Schema
from donkey.core.services import injected
from donkey.files.names import is_ordinary, refuse_misleading_name, split_name
from donkey.files.services import OutputFiles
from donkey.files.staging import DirectFile, writing
from donkey.templates.tokens import refuse_tokens


@dataclass(frozen=True, kw_only=True)
class FileOutput(Spitter):
    filename: Path | None = None
    """The file to write, or `-` for stdout. `.gz`, `.zst`, `.bz2` and `.xz` compress it."""
    dirname: Path | None = None
    """With `name` and `ext`, another way to give `filename`."""
    name: str | None = None
    """The file's name in `dirname`, without its extension."""
    ext: str | None = None
    """The extension that follows `name`."""
    prefix: Prefix = "output"
    output_files: OutputFiles = injected(OutputFiles)
    report: Report = injected(Report)

    binary: ClassVar[bool] = False
    """Whether the format is other than text, so that a preview can't show it."""

    def __post_init__(self) -> None:
        key = f"{self.prefix}.filename"
        stated = self._stated_path()
        new_folders = (folder.name for folder in stated.parents if not folder.exists())
        for name in (stated.name, *new_folders):
            refuse_tokens(name, key)
        refuse_misleading_name(stated, key, is_text=not self.binary)
        self.output_files.reserve(self.path, self.prefix)

    @abstractmethod
    def open(self, schema: Schema) -> Writer: ...

    @cached_property
    def path(self) -> Path:
        return self.output_files.final_path(self._stated_path())

    @property
    def target(self) -> str:
        return display(self.path, "stdout")

    @property
    def idempotent(self) -> bool:
        """Whether running twice on one input leaves what running once does."""
        return is_ordinary(self.path)

    def _stated_path(self) -> Path:
        key = self.prefix
        if self.filename and (self.dirname or self.name or self.ext):
            raise ConfigError(f"set {key}.filename, or {key}.dirname, name and ext, but not both")
        if self.filename:
            return Path(self.filename)
        name = self.name
        if not name and self.output_files.claim and self.ext:
            name = split_name(self.output_files.claim.path)[0]
        if not name:
            raise ConfigError(
                f"{key}.filename is missing", f"Name a file, or set {key}.filename=- for stdout."
            )
        name = f"{name}.{self.ext.lstrip('.')}" if self.ext else name
        return Path(self.dirname or "", name)

    def stage(self) -> DirectFile:
        """Open the output. Call it last in `open`, when all else has been checked."""
        return self.output_files.open(self.path)


class FileWriter(EncodingWriter):
    """Writes to `self.stream`. A format gives `append`, and perhaps `encode` and `finish`."""

    def __init__(self, file: DirectFile) -> None:
        self.file = file
        self.stream = file.stream
        self.target = file.name

    @abstractmethod
    def append(self, encoded: Batch) -> None: ...

    def finish(self) -> None:
        """Write what follows the last row."""

    def put(self, encoded: Batch) -> None:
        with writing(self.target):
            self.append(encoded)
            self.file.write_behind()

    def prepare(self) -> None:
        with writing(self.target):
            self.finish()
            self.file.prepare()

    def commit(self) -> None:
        with writing(self.target):
            self.file.commit()

    def abort(self) -> None:
        self.file.abort()
