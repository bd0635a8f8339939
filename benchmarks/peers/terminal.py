"""`donkey`, with its stderr on a terminal or in a pipe."""

import os
import pty
import subprocess
import sys
from contextlib import suppress


def run(stderr: str, *arguments: str) -> None:
    reader, writer = pty.openpty() if stderr == "terminal" else os.pipe()
    command = [sys.executable, "-m", "donkey", *arguments]
    process = subprocess.Popen(command, stderr=writer, env={**os.environ, "TERM": "xterm"})
    os.close(writer)
    with suppress(OSError):  # A terminal ends in an error, not in an empty read.
        while os.read(reader, 65_536):
            pass
    os.close(reader)
    if process.wait():
        sys.exit(process.returncode)
