"""Times one command from a small process of its own, and writes the figures as JSON.

A child inherits its parent's peak memory, so the runner, which holds data, can't measure it.
"""

import json
import os
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    figures_file, *command = sys.argv[1:]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    figures = {
        "seconds": time.perf_counter() - started,
        "cpu": usage.ru_utime + usage.ru_stime,
        "mb": usage.ru_maxrss / 1024,
    }
    Path(figures_file).write_text(json.dumps(figures))
    sys.exit(os.waitstatus_to_exitcode(status))
