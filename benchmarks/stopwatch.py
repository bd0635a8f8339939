"""Times one thing in a small process of its own, and writes the figures as JSON.

A child inherits its parent's peak memory, so the runner, which holds data, can't measure it.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from pkgutil import resolve_name


def command(*words: str) -> dict[str, float]:
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(words).pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(words)}")
    seconds = time.perf_counter() - started
    return {
        "seconds": seconds,
        "cpu": usage.ru_utime + usage.ru_stime,
        "mb": usage.ru_maxrss / 1024,
    }


def call(name: str, *arguments: str) -> dict[str, float]:
    """A Python function, once its module is imported."""
    function = resolve_name(name)
    started = time.perf_counter()
    function(*arguments)
    return {"seconds": time.perf_counter() - started}


if __name__ == "__main__":
    figures_file, kind, *rest = sys.argv[1:]
    Path(figures_file).write_text(json.dumps({"command": command, "call": call}[kind](*rest)))
