"""Small files through the watcher, against a process for each."""

import os
import shutil
import sys
from pathlib import Path

from benchmarks.data import employees
from benchmarks.race import Peer, Race, Track, case

ROWS_PER_FILE = 1_000
LOOP = """
for file in files/*.csv; do
  "$0" -m donkey run -q each.properties --set input.filename="$file" \\
    --set output.name="$(basename "$file" .csv)"
done
"""


@case("watcher/small-files", most_rows=1_000_000)
def small_files(track: Track) -> Race:
    files, inbox, ours, theirs = (track.folder / n for n in ("files", "inbox", "ours", "theirs"))
    files.mkdir()
    slices = (part for frame in employees(track.rows) for part in frame.iter_slices(ROWS_PER_FILE))
    for number, part in enumerate(slices):
        part.write_csv(files / f"{number:05}.csv")
        os.utime(files / f"{number:05}.csv", (0, 0))
    output = {"output.ext": "sql", "output.template": "insert into T values (@ID@, '@NAME@');"}
    each = {**output, "output.dirname": theirs}
    (track.folder / "each.properties").write_text("\n".join(f"{k}={v}" for k, v in each.items()))

    def deliver() -> None:
        for folder in (inbox, ours):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(files, inbox)

    def contents(folder: Path) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    loop = ["bash", "-ec", LOOP, sys.executable]
    peer = Peer("a process per file", lambda: contents(ours) == contents(theirs), command=loop)
    return Race([peer], {**output, "output.dirname": ours, "watch.dirname": inbox}, reset=deliver)
