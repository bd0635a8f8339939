"""Running one race: Donkey and each peer in turn, best of several tries."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path

import javaproperties

from benchmarks.race import (
    CALL_IMPORTS,
    CALL_SECONDS,
    DONKEY,
    JOB_FILE,
    Case,
    Peer,
    Race,
    Track,
    calling,
)
from benchmarks.results import Failure, Figures, Outcome, Result
from donkey.config.keys import format_setting

ROOT = Path(__file__).parent.parent
# Without compiled files, every start would be measured twice too slow.
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
# A runner that has had this long gets no further try.
LONG_SECONDS = 4.0
LIBRARIES = ("Polars", "pyarrow", "SQLAlchemy", "DuckDB", "dlt", "sqlite-utils")


class DifferentOutput(Exception):
    pass


def raced(case: Case, rows: int, tries: int, python: bool) -> Outcome:
    try:
        return _result(case, rows, tries, python)
    except DifferentOutput as peer:
        reason = f"the output differs from {peer}'s"
    except subprocess.CalledProcessError as error:
        reason = f"a command ended with status {error.returncode}"
    except Exception as error:
        traceback.print_exc()
        reason = repr(error)
    return Failure(case.name, rows, reason)


def _result(case: Case, rows: int, tries: int, python: bool) -> Result:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="donkey-race-")))
        race = case.set_up(Track(rows, folder, cleanup))

        command = [*DONKEY, *arguments_of(race, folder)]
        call = race.call or (() if race.arguments else ("benchmarks.launcher:launch", JOB_FILE))
        ours = _best(tries, folder, race.reset, command if race.has_command else calling(*call))
        peers, launched = {}, None if race.has_command else ours
        for peer in race.peers:
            peers[peer.name] = _best(tries, folder, peer.reset, peer.words())
            _check(peer)  # Before the next peer can write over its output.
        if python and call and not launched:
            if output := race.keys.get("output.filename"):
                # Or the command line's could pass for this one's.
                (folder / str(output)).unlink(missing_ok=True)
            launched = _best(tries, folder, race.reset, calling(*call))
            _check(race.peers[0])
        return Result(case.name, rows, ours, launched, peers, _describe_machine())


def _describe_machine() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    installed = {each.name.lower(): each.version for each in distributions()}
    versions = [
        f"{name} {installed[name.lower()]}" for name in LIBRARIES if name.lower() in installed
    ]
    return (
        f"Measured on {os.cpu_count()} cores ({platform.machine()}) and {memory:.0f} GB,"
        f" with Python {platform.python_version()}, {', '.join(versions)}."
    )


def _check(peer: Peer) -> None:
    if not peer.same():
        raise DifferentOutput(peer.name)


def _best(tries: int, folder: Path, reset: Callable[[], None], words: Sequence[object]) -> Figures:
    (folder / CALL_IMPORTS).write_text("")
    timed = [_timed(folder, reset, words)]
    while len(timed) < tries and sum(figures.seconds for figures in timed) < LONG_SECONDS:
        timed.append(_timed(folder, reset, words))
    calls = [figures.call_seconds for figures in timed if figures.call_seconds]
    quickest = min(timed, key=lambda figures: figures.seconds)
    return replace(quickest, call_seconds=min(calls, default=None))


def arguments_of(race: Race, folder: Path) -> Sequence[object]:
    keys = {key: format_setting(value) for key, value in race.keys.items()}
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
    if call.exists():
        return Figures(**whole, call_seconds=float(call.read_text()))
    return Figures(**whole, call_seconds=None if command[0] == sys.executable else whole["seconds"])
