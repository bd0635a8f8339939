"""The commands. Those of `guess` and the cache have modules of their own."""

import filecmp
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from benchmarks import data
from benchmarks.race import DONKEY, JOB_FILE, Peer, Race, Track, case, duckdb_peer, same_bytes
from donkey.launch.registry import BUILT_IN

TYPES = {"input.type.ID": "long", "input.type.HIRED": "date", "input.type.SALARY": "decimal(10,2)"}
SCRIPT = {"output.filename": "out.sql", "output.table": "employee", "output.dialect": "sqlite"}


@case("commands/preview")
def _preview(track: Track) -> Race:
    """The aim is a speed of 1×, at any size."""
    large, small = data.employees_csv(track.rows), track.folder / "ten.csv"
    with large.open("rb") as file:
        small.write_bytes(b"".join(file.readline() for _ in range(1 + 10)))
    ours, keep = _our_stdout(track)
    command = [*DONKEY, "preview", JOB_FILE, f"--set=input.filename={small}"]
    same = same_bytes(ours, track.folder / "stdout")
    ten_rows = Peer("itself on 10 rows", same, command, reset=keep)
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


@case("commands/transform")
def _transform(track: Track) -> Race:
    keys = {"map.others": "keep", "map.static.VERSION": 10, "map.sql.PLACE": "upper(CITY)"}
    return _step(track, "transform", keys, "select *, 10 as VERSION, upper(CITY) as PLACE")


@case("commands/filter")
def _filter(track: Track) -> Race:
    return _step(track, "filter", {"filter.where": "CITY <> 'Leeds'"}, "where CITY <> 'Leeds'")


@case("commands/parts", most_rows=10)
def _parts(track: Track) -> Race:
    """Nothing else gives this list, so it is checked against the registry."""
    ours, keep = _our_stdout(track)

    def whole() -> bool:
        listed = set(re.findall(r"^  (\w+)", ours.read_text(), re.MULTILINE))
        return all(listed.issuperset(parts) for parts in BUILT_IN.values())

    return Race([Peer("its --help", whole, [*DONKEY, "--help"], reset=keep)], arguments=["parts"])


@case("commands/config", most_rows=10)
def _config(track: Track) -> Race:
    model, ours, theirs = (track.folder / name for name in ("model", "ours", "theirs"))
    subprocess.run([*DONKEY, "config", "-q", model], check=True)
    names = [path.name for path in model.iterdir()]
    copy = Peer(
        "a copy in Python",
        lambda: filecmp.cmpfiles(ours, theirs, names, shallow=False)[0] == names,
        [sys.executable, "-c", "import shutil; shutil.copytree('model', 'theirs')"],
        reset=partial(shutil.rmtree, theirs, ignore_errors=True),
    )
    reset = partial(shutil.rmtree, ours, ignore_errors=True)
    return Race([copy], arguments=["config", "-q", ours], reset=reset)


def _step(track: Track, command: str, keys: Mapping[str, object], clause: str) -> Race:
    source, theirs = data.employees_csv(track.rows), track.folder / "theirs.csv"
    read = f"read_csv('{source}', all_varchar = true, header = true)"
    same = same_bytes(track.folder / source.name, theirs)
    peer = duckdb_peer(f"copy (from {read} {clause}) to '{theirs}'", same)
    return Race([peer], keys, [command, "-q", source, "-c", JOB_FILE])


def _our_stdout(track: Track) -> tuple[Path, Callable[[], None]]:
    """Where it is kept, and the peer's `reset` that keeps it: each runner's replaces the last."""
    ours = track.folder / "our-stdout"

    def keep() -> None:
        if not ours.exists():
            (track.folder / "stdout").rename(ours)

    return ours, keep
