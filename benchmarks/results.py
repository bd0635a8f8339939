"""What a race gave, and the file in which a sweep keeps that: a line of JSON for each race."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figures:
    seconds: float
    cpu: float
    mb: float
    call_seconds: float | None
    """What it costs a running Python program: the call alone, or all of a compiled command.

    None for a command in Python, whose start and imports can't be told from its work.
    """

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mb:.0f} MB"


@dataclass(frozen=True)
class Result:
    case: str
    rows: int
    ours: Figures
    launched: Figures | None
    """From Python."""
    peers: dict[str, Figures]
    machine: str = ""

    def speed(self, peer: str) -> float:
        return self.peers[peer].seconds / self.ours.seconds

    def call_speed(self, peer: str) -> float | None:
        ours, theirs = self.launched and self.launched.call_seconds, self.peers[peer].call_seconds
        return theirs / ours if ours and theirs else None

    def fastest_first(self) -> list[str]:
        return sorted(self.peers, key=self.speed)


@dataclass(frozen=True)
class Failure:
    case: str
    rows: int
    reason: str


Outcome = Result | Failure


def record(outcome: Outcome, path: Path) -> None:
    with path.open("a") as file:
        print(json.dumps(asdict(outcome)), file=file)


def recorded(path: Path) -> dict[tuple[str, int], Outcome]:
    """The latest outcome of each case at each size."""
    outcomes = (_outcome(line) for line in path.read_text().splitlines())
    return {(outcome.case, outcome.rows): outcome for outcome in outcomes}


def _outcome(line: str) -> Outcome:
    kept = json.loads(line)
    if "reason" in kept:
        return Failure(**kept)
    ours, launched = (kept[who] and Figures(**kept[who]) for who in ("ours", "launched"))
    peers = {name: Figures(**figures) for name, figures in kept["peers"].items()}
    return Result(kept["case"], kept["rows"], ours, launched, peers, kept["machine"])
