"""Running one race: Donkey and each peer in turn, best of several tries."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import javaproperties

from benchmarks.race import Case, Peer, Race, Track
from donkey.config.keys import spelt

ROOT = Path(__file__).parent.parent
JOB_FILE = "job.properties"
# Without compiled files, every start would be measured twice too slow.
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
# A run this long varies little, so it is tried once.
LONG_SECONDS = 8.0

Figures = dict[str, float]


@dataclass(frozen=True)
class Result:
    case: str
    rows: int
    peer: str
    ours: Figures
    theirs: Figures
    python_ratio: float | None
    """Through `Trebuchet.launch`, against the peer's own call if it has one."""

    @property
    def ratio(self) -> float:
        return self.theirs["seconds"] / self.ours["seconds"]


def results(case: Case, rows: int, tries: int, python: bool) -> Iterator[Result]:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="donkey-race-")))
        race = case.set_up(Track(rows, folder, cleanup))

        def best(reset: Callable[[], None], kind: str, words: Sequence[object]) -> Figures:
            timed = [_timed(folder, reset, kind, words)]
            while len(timed) < tries and timed[0]["seconds"] < LONG_SECONDS:
                timed.append(_timed(folder, reset, kind, words))
            return min(timed, key=lambda figures: figures["seconds"])

        def check(peers: Sequence[Peer]) -> None:
            for peer in peers:
                if not peer.same():
                    sys.exit(f"{case.name}, {rows:,} rows: the output differs from {peer.name}'s")

        ours = best(
            race.reset, "command", [sys.executable, "-m", "donkey", *_arguments(race, folder)]
        )
        theirs = [best(peer.reset, "command", peer.words()) for peer in race.peers]
        check(race.peers)
        launched = None
        if python and not race.arguments:
            launched = best(race.reset, "call", ["benchmarks.launcher:launch", JOB_FILE])
            check(race.peers[:1])
        for peer, figures in zip(race.peers, theirs, strict=True):
            ratio = None
            if launched:
                called = best(peer.reset, "call", peer.call) if peer.call else figures
                ratio = called["seconds"] / launched["seconds"]
            yield Result(case.name, rows, peer.name, ours, figures, ratio)


def _arguments(race: Race, folder: Path) -> Sequence[object]:
    keys = {key: spelt(value) for key, value in race.keys.items()}
    (folder / JOB_FILE).write_text(javaproperties.dumps(keys))
    return race.arguments or ["run", "-q", JOB_FILE]


def _timed(folder: Path, reset: Callable[[], None], kind: str, words: Sequence[object]) -> Figures:
    reset()
    # One runner's unwritten pages must not slow the next.
    os.sync()
    with tempfile.NamedTemporaryFile() as figures, (folder / "stdout").open("wb") as stdout:
        stopwatch = [sys.executable, "-m", "benchmarks.stopwatch", figures.name, kind]
        command = [*stopwatch, *map(str, words)]
        subprocess.run(command, cwd=folder, env=ENVIRONMENT, stdout=stdout, check=True)
        found: Figures = json.load(figures)
    return found
