"""What every Spitter of files shares: where the file goes, and how it is committed."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from operator import and_
from pathlib import Path
from typing import ClassVar

import polars as pl

from donkey.core.batch import Batch
from donkey.core.errors import ConfigError
from donkey.core.fields import Location, Prefix
from donkey.core.paths import AnyPath, RemotePath, ZipMember, display, parse_location, with_storage
from donkey.core.report import Report
from donkey.core.roles import EncodingWriter, Spitter, Writer
from donkey.core.schema import Schema, drop_name
from donkey.core.services import injected
from donkey.files.archives import check_member_name
from donkey.files.names import is_ordinary, is_zip, refuse_misleading_name, split_name
from donkey.files.services import OutputFiles
from donkey.files.staging import DirectFile, writing
from donkey.templates.tokens import has_token, refuse_tokens

EMPTY_ROWS_NOTE = "rows of nothing but nulls are written as empty rows, which readers may skip"


@dataclass(frozen=True, kw_only=True)
class FileOutput(Spitter):
    filename: Location | None = None
    """A path, a URL, or `-` for stdout. `.gz`, `.zst`, `.bz2`, `.xz` and `.zip` compress it.

    With `@COLUMN@` tokens, there is a file for each value.
    """
    member: str | None = None
    """The file's name inside a `.zip`. Default: that of the zip, with the format's extension."""
    storage: Mapping[str, str] = field(default_factory=dict, repr=False)
    """An option of a remote file's store, such as `endpoint_url`, `key` or `secret`."""
    dirname: Location | None = None
    """The output's folder. With `name` and `ext`, it is an alternative to `filename`."""
    name: str | None = None
    """The file's name in `dirname`, without its extension."""
    ext: str | None = None
    """The extension that follows `name`."""
    prefix: Prefix = "output"
    output_files: OutputFiles = injected(OutputFiles)
    report: Report = injected(Report)

    binary: ClassVar[bool] = False
    """Whether the format is other than text, so that a preview can't show it."""
    usual_extension: ClassVar[str] = "txt"

    def __post_init__(self) -> None:
        key = f"{self.prefix}.filename"
        refuse_tokens(self.member, f"{self.prefix}.member")
        if isinstance(self.path, ZipMember):
            check_member_name(self.path.path, f"{self.prefix}.member")
        elif self.member:
            raise ConfigError(f"{self.prefix}.member is for a .zip, and {key} names none")
        refuse_misleading_name(self.path, key, is_text=not self.binary)
        reserved = self.path
        if self.name_template:  # The rejects go beside it, so not in a value's folder.
            folder, rest = self.name_template
            reserved = with_storage(folder, self.storage) / rest.replace("/", "%2F")
        self.output_files.reserve(reserved, self.prefix)

    @abstractmethod
    def open(self, schema: Schema) -> Writer: ...

    @cached_property
    def path(self) -> AnyPath:
        path = self.output_files.final_path(with_storage(self._stated_path(), self.storage))
        if not is_zip(path):
            return path
        name = path.name[: -len(".zip")]
        if not re.search(r"\.[A-Za-z]\w*$", name):
            name += f".{self.usual_extension}"
        return ZipMember(path, self.member or name)

    @cached_property
    def name_template(self) -> tuple[Path | RemotePath, str] | None:
        """If tokens stand in the path: the folder above them, and the rest of it."""
        path, names, found = self._stated_path(), list[str](), None
        # A folder that exists is meant as it is spelt.
        while path.name and not (names and isinstance(path, Path) and path.exists()):
            names.insert(0, path.name)
            path = path.parent
            if has_token(names[0]):
                found = path.absolute() if isinstance(path, Path) else path, "/".join(names)
        return found

    @property
    def target(self) -> str:
        return display(self.path, "stdout")

    @property
    def idempotent(self) -> bool:
        """Whether running twice on one input leaves what running once does."""
        return is_ordinary(self.path)

    def _stated_path(self) -> Path | RemotePath:
        key = self.prefix
        if self.filename and (self.dirname or self.name or self.ext):
            raise ConfigError(f"set {key}.filename, or {key}.dirname, name and ext, but not both")
        if self.filename:
            return parse_location(self.filename)
        name = self.name
        if not name and self.output_files.claim and self.ext:
            name = split_name(self.output_files.claim.path)[0]
        if not name:
            raise ConfigError(
                f"{key}.filename is missing", f"Name a file, or set {key}.filename=- for stdout."
            )
        name = f"{name}.{self.ext.lstrip('.')}" if self.ext else name
        return parse_location(self.dirname or "") / name

    def stage(self) -> DirectFile:
        """Open the output. Call it last in `open`, when all else has been checked."""
        if self.name_template:
            raise ConfigError(f"{self.prefix}.filename: a Spitter inside another can't have tokens")
        return self.output_files.open(self.path)


class FileWriter(EncodingWriter):
    """Writes to `self.stream`. A format defines `append`, and perhaps `encode` and `finish`."""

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


def has_a_row_of_nulls(rows: pl.DataFrame) -> bool:
    if not (rows.width and all(values.has_nulls() for values in rows)):
        return False
    # Of a wide table's columns, the first few mostly settle it.
    filled = (values for values in rows if values.null_count() < len(values))
    all_null = accumulate((drop_name(values).is_null() for values in filled), and_)
    return all(so_far.any() for so_far in all_null)
