"""Donkey as a process that a test can interrupt."""

import subprocess
import sys
import time
from contextlib import contextmanager


@contextmanager
def started(*arguments, **options):
    command = [sys.executable, "-m", "donkey", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
