"""Paths as users write and read them."""

import os
from pathlib import Path

STANDARD_STREAM = Path("-")


def display(path: Path, stream: str = "stdin") -> str:
    """A path as messages show it: from the working directory, if it is inside."""
    if path == STANDARD_STREAM:
        return stream
    return os.path.abspath(path).removeprefix(os.path.join(os.getcwd(), ""))
