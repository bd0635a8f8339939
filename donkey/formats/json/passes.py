"""Reading an input twice, though it be a pipe."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from donkey.core.errors import DataError
from donkey.core.paths import STANDARD_STREAM, display
from donkey.core.services import Progress
from donkey.files.reading import open_input
from donkey.files.spooling import ObjectSpool
from donkey.formats.lines import Block


class TwoPasses:
    """A file is opened again. What can't be is kept on disk, as far as the first pass went."""

    def __init__(
        self,
        path: Path,
        cut: Callable[[BinaryIO, str], Iterator[Block]],
        progress: Progress,
        cleanup: ExitStack,
    ) -> None:
        self._path, self._cut, self._progress = path, cut, progress
        self._spool: ObjectSpool[Block] | None = None
        if path == STANDARD_STREAM or not path.is_file():
            self._spool = cleanup.enter_context(closing(ObjectSpool[Block]()))
        self._state = None if self._spool else self._look()
        self._checksums: list[int] = []
        """A file can change and keep its size and time, and its values are cut out unchecked."""

    def first(self) -> Generator[Block, None, None]:
        # Only the second pass over a file counts as progress.
        with open_input(self._path, self._progress if self._spool else None) as stream:
            for block in self._cut(stream, display(self._path)):
                if self._spool:
                    self._spool.put(block)
                else:
                    self._checksums.append(crc32(block.data))
                yield block

    def second(self) -> Generator[Block, None, None]:
        if self._spool:
            yield from self._spool
            return
        checksums = iter(self._checksums)
        with open_input(self._path, self._progress) as stream:
            for block in self._cut(stream, display(self._path)):
                self._check_unchanged(crc32(block.data), next(checksums, None))
                yield block
        self._check_unchanged(None, next(checksums, None))

    def _check_unchanged(self, checksum: int | None, earlier: int | None) -> None:
        if checksum != earlier or self._look() != self._state:
            raise DataError(
                f"{display(self._path)} changed while it was being read",
                "Run the job once it is complete, or on a copy.",
            )

    def _look(self) -> tuple[int, int, int]:
        status = self._path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
