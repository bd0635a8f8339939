"""What should cost nothing: a large input to `preview`, and the progress bar to `run`."""

import sys

from benchmarks import data
from benchmarks.race import Peer, Race, Track, case, same_bytes
from benchmarks.timing import JOB_FILE

TYPES = {"input.type.ID": "long", "input.type.HIRED": "date", "input.type.SALARY": "decimal(10,2)"}
SCRIPT = {"output.filename": "out.sql", "output.table": "employee", "output.dialect": "sqlite"}


@case("commands/preview")
def _preview(track: Track) -> Race:
    """The aim is a speed of 1×, at any size."""
    large, small = data.employees_csv(track.rows), track.folder / "ten.csv"
    with large.open("rb") as file:
        small.write_bytes(b"".join(file.readline() for _ in range(1 + 10)))
    ours, theirs = track.folder / "large.txt", track.folder / "stdout"

    def keep_ours() -> None:
        """Each runner's stdout replaces that of the one before."""
        if not ours.exists():
            theirs.rename(ours)

    command = [sys.executable, "-m", "donkey", "preview", JOB_FILE, f"--set=input.filename={small}"]
    ten_rows = Peer("itself on 10 rows", same_bytes(ours, theirs), command, reset=keep_ours)
    return Race([ten_rows], {"input.filename": large, **TYPES, **SCRIPT}, ["preview", JOB_FILE])


@case("commands/progress-bar")
def _progress_bar(track: Track) -> Race:
    """The bar's cost is how far the first peer's figure lies above the second's: under 2%."""

    def peer(name: str, stderr: str) -> Peer:
        output = f"--set=output.filename={stderr}/out.sql"
        same = same_bytes(track.folder / "out.sql", track.folder / stderr / "out.sql")
        call = ["benchmarks.peers.terminal:run", stderr, "run", JOB_FILE, output]
        return Peer(name, same, call=call)

    peers = [peer("itself on a terminal", "terminal"), peer("itself in a pipe", "pipe")]
    keys = {"input.filename": data.employees_csv(track.rows), **TYPES, **SCRIPT}
    return Race(peers, keys, ["run", "-q", JOB_FILE])
