"""Small files through the watcher, against a loop that gives each to DuckDB."""

import filecmp
import os
import shutil
from functools import partial
from pathlib import Path

from benchmarks.data import employee_files
from benchmarks.race import Peer, Race, Track, case

MOST_FILES = 1_000
FEWEST_ROWS_PER_FILE = 1_000


@case("watcher/small-files")
def small_files(track: Track) -> Race:
    files = employee_files(track.rows, max(FEWEST_ROWS_PER_FILE, track.rows // MOST_FILES))
    inbox, ours, theirs = (track.folder / name for name in ("inbox", "ours", "theirs"))

    def deliver(outbox: Path) -> None:
        for folder in (inbox, outbox):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(files, inbox, copy_function=os.link)

    def same() -> bool:
        names = [f"{path.stem}.sql" for path in files.iterdir()]
        return filecmp.cmpfiles(ours, theirs, names, shallow=False)[0] == names

    call = ["benchmarks.peers.duck_watcher:sweep", inbox, theirs]
    keys = {
        "watch.dirname": inbox,
        "watch.settle": 0,
        "output.dirname": ours,
        "output.ext": "sql",
        "output.template": "insert into T values (@ID@, '@NAME@');",
    }
    peer = Peer("DuckDB loop", same, call=call, reset=partial(deliver, theirs))
    return Race([peer], keys, reset=partial(deliver, ours))
