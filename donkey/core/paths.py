"""Paths as users write and read them."""

import os
from pathlib import Path

STANDARD_STREAM = Path("-")


def display(path: Path, stream: str = "stdin") -> str:
    """A path as messages show it: from the working directory, if it is inside."""
    if path == STANDARD_STREAM:
        return stream
    name = os.path.abspath(path).removeprefix(os.path.join(os.getcwd(), ""))
    # A file's name need not be UTF-8, but a message or a column must be.
    return os.fsencode(name).decode(errors="backslashreplace")
