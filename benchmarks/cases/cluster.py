"""A job with a Python Transformer, on two workers against one."""

from benchmarks.data import employee_files
from benchmarks.race import DONKEY, JOB_FILE, Peer, Race, Track, case, same_bytes

FILES = 64


def masking_job(rows: int) -> dict[str, object]:
    return {
        "input.filename": employee_files(rows, max(1, rows // FILES)) / "*.csv",
        "garglers": "mask",
        "mask.gargler": "benchmarks.peers.masking:Mask",
        "output.filename": "ours.csv",
        "cluster.workers": 2,
    }


@case("cluster/two-workers", most_rows=2_000_000)
def two_workers(track: Track) -> Race:
    """More rows would take minutes, and only hide what starting the cluster costs."""
    one = [
        *DONKEY,
        "run",
        "-q",
        JOB_FILE,
        "--set=cluster.workers=1",
        "--set=output.filename=one.csv",
    ]
    same = same_bytes(track.folder / "ours.csv", track.folder / "one.csv")
    return Race([Peer("one worker", same, one)], masking_job(track.rows))
