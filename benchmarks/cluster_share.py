"""How much of a cluster's work is the parent's alone, which no number of workers can shorten."""

import os
import tempfile
import time
from contextlib import chdir

from benchmarks.cases.cluster import masking_job
from donkey import Specification, Trebuchet

ROWS = 4_000_000


def measured(rows: int) -> tuple[float, float, float]:
    """Seconds on the clock, and processor seconds of the parent and of its workers."""
    job = Specification(masking_job(rows))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        started, before = time.perf_counter(), os.times()
        Trebuchet().launch(job)
        after = os.times()
    user, system, child_user, child_system, _ = (b - a for a, b in zip(before, after, strict=True))
    return time.perf_counter() - started, user + system, child_user + child_system


if __name__ == "__main__":
    measured(10)  # The imports are no part of the rows' cost.
    fixed, whole = measured(10), measured(ROWS)
    _, parent, workers = (large - small for large, small in zip(whole, fixed, strict=True))
    share = parent / (parent + workers)
    print(f"starting and stopping: {fixed[0]:.1f} s")
    print(f"{ROWS:,} rows: parent {parent:.1f} s, workers {workers:.1f} s: {share:.1%}")
    for count in (2, 10, 100):
        print(f"estimate for {count} workers: {min(count, workers / parent):.0f} times one")
