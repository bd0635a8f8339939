"""What a benchmark is made of."""

import filecmp
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

DONKEY = (sys.executable, "-m", "donkey")
JOB_FILE = "job.properties"
CALL_SECONDS = "call-seconds"
CALL_IMPORTS = "call-imports"
# Notes how long the call itself took, so that one run serves both of Donkey's interfaces.
# What a call imports is noted too, and the next try imports that before its clock starts.
TIMED_CALL = f"""
import sys, time, {{module}}
for name in open("{CALL_IMPORTS}").read().split():
    try:
        __import__(name)
    except ImportError:
        pass
loaded, started = set(sys.modules), time.perf_counter()
{{module}}.{{function}}(*sys.argv[1:])
print(time.perf_counter() - started, file=open("{CALL_SECONDS}", "w"), flush=True)
new = [name for name in list(sys.modules) if name not in loaded]
print(*new, file=open("{CALL_IMPORTS}", "a"), flush=True)
"""


def _nothing() -> None:
    pass


@dataclass(frozen=True)
class Peer:
    name: str
    same: Callable[[], bool]
    """Whether its output equals Donkey's, once both have run."""
    command: Sequence[object] = ()
    call: Sequence[object] = ()
    """Instead of a command: `module:function` and its arguments, which arrive as text."""
    reset: Callable[[], None] = _nothing
    """Run before each try, off the clock."""

    def words(self) -> Sequence[object]:
        return calling(*self.call) if self.call else self.command


@dataclass(frozen=True)
class Race:
    """Donkey runs `keys` as a job file, or else its command line with `arguments`."""

    peers: Sequence[Peer]
    keys: Mapping[str, object] = field(default_factory=dict)
    arguments: Sequence[object] = ()
    call: Sequence[object] = ()
    """The same from Python, as a Peer's. By default, the job file is launched."""
    reset: Callable[[], None] = _nothing

    @property
    def has_command(self) -> bool:
        return bool(self.keys or self.arguments)


@dataclass(frozen=True)
class Track:
    """What a case is given. `folder` is empty, and is every runner's working directory."""

    rows: int
    folder: Path
    cleanup: ExitStack


@dataclass(frozen=True)
class Case:
    name: str
    set_up: Callable[[Track], Race]
    most_rows: int | None


CASES: dict[str, Case] = {}


def case(
    name: str, most_rows: int | None = None
) -> Callable[[Callable[[Track], Race]], Callable[[Track], Race]]:
    """Register a race. It is left out at sizes over `most_rows`."""

    def register(set_up: Callable[[Track], Race]) -> Callable[[Track], Race]:
        CASES[name] = Case(name, set_up, most_rows)
        return set_up

    return register


def all_cases() -> list[Case]:
    for module in pkgutil.iter_modules(import_module("benchmarks.cases").__path__):
        import_module(f"benchmarks.cases.{module.name}")
    return list(CASES.values())


def calling(name: object, *arguments: object) -> list[object]:
    """The command that calls `module:function`."""
    module, function = str(name).split(":")
    return [sys.executable, "-c", TIMED_CALL.format(module=module, function=function), *arguments]


def same_bytes(ours: Path, theirs: Path) -> Callable[[], bool]:
    return lambda: filecmp.cmp(ours, theirs, shallow=False)


def duckdb_peer(sql: str, same: Callable[[], bool]) -> Peer:
    return Peer("DuckDB", same, call=["benchmarks.peers.duck:run", sql])
