"""Running one race: Donkey and each peer in turn, best of several tries."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import javaproperties

from benchmarks.race import CALL_SECONDS, Case, Peer, Race, Track, calling
from donkey.config.keys import spelt

ROOT = Path(__file__).parent.parent
JOB_FILE = "job.properties"
# Without compiled files, every start would be measured twice too slow.
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
# A run this long varies little, so it is tried once.
LONG_SECONDS = 5.0


@dataclass(frozen=True)
class Figures:
    seconds: float
    cpu: float
    mb: float
    call_seconds: float
    """Those of the Python call alone, once its module is imported; else the same as `seconds`."""


@dataclass(frozen=True)
class Result:
    ours: Figures
    launched: Figures | None
    """Through `Trebuchet.launch`."""
    peers: dict[str, Figures]


def raced(case: Case, rows: int, tries: int, python: bool) -> Result:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="donkey-race-")))
        race = case.set_up(Track(rows, folder, cleanup))

        def best(reset: Callable[[], None], command: Sequence[object]) -> Figures:
            timed = [_timed(folder, reset, command)]
            while len(timed) < tries and timed[0].seconds < LONG_SECONDS:
                timed.append(_timed(folder, reset, command))
            return min(timed, key=lambda figures: figures.seconds)

        def check(peers: Sequence[Peer]) -> None:
            for peer in peers:
                if not peer.same():
                    sys.exit(f"{case.name}, {rows:,} rows: the output differs from {peer.name}'s")

        ours = best(race.reset, [sys.executable, "-m", "donkey", *_arguments(race, folder)])
        peers = {peer.name: best(peer.reset, peer.words()) for peer in race.peers}
        check(race.peers)
        launched = None
        if python and not race.arguments:
            launched = best(race.reset, calling("benchmarks.launcher:launch", JOB_FILE))
            check(race.peers[:1])
        return Result(ours, launched, peers)


def _arguments(race: Race, folder: Path) -> Sequence[object]:
    keys = {key: spelt(value) for key, value in race.keys.items()}
    (folder / JOB_FILE).write_text(javaproperties.dumps(keys))
    return race.arguments or ["run", "-q", JOB_FILE]


def _timed(folder: Path, reset: Callable[[], None], command: Sequence[object]) -> Figures:
    reset()
    call = folder / CALL_SECONDS
    call.unlink(missing_ok=True)
    # One runner's unwritten pages must not slow the next.
    os.sync()
    with tempfile.NamedTemporaryFile() as file, (folder / "stdout").open("wb") as stdout:
        stopwatch = [sys.executable, "-m", "benchmarks.stopwatch", file.name, *map(str, command)]
        subprocess.run(stopwatch, cwd=folder, env=ENVIRONMENT, stdout=stdout, check=True)
        whole = json.load(file)
    return Figures(
        **whole, call_seconds=float(call.read_text()) if call.exists() else whole["seconds"]
    )
