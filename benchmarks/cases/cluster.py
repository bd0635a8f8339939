"""A job with a Python Transformer, on two workers against one."""

import sys
from pathlib import Path

from benchmarks.data import employees, made
from benchmarks.race import Peer, Race, Track, case, same_bytes

FILES = 64


def masking_job(rows: int) -> dict[str, object]:
    def write(folder: Path) -> None:
        folder.mkdir()
        size = max(1, rows // FILES)
        slices = (part for frame in employees(rows) for part in frame.iter_slices(size))
        for number, part in enumerate(slices):
            part.write_csv(folder / f"{number:03}.csv")

    return {
        "input.filename": made(f"employee-files-{rows}", write) / "*.csv",
        "garglers": "mask",
        "mask.gargler": "benchmarks.peers.masking:Mask",
        "output.filename": "ours.csv",
        "cluster.workers": 2,
    }


@case("cluster/two-workers")
def two_workers(track: Track) -> Race:
    keys = masking_job(track.rows)
    one = [
        "run",
        "-q",
        "job.properties",
        "--set=cluster.workers=1",
        "--set=output.filename=one.csv",
    ]
    same = same_bytes(track.folder / "ours.csv", track.folder / "one.csv")
    return Race([Peer("one worker", same, command=[sys.executable, "-m", "donkey", *one])], keys)
