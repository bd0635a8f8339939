"""Time Donkey beside its peers, and print a table."""

import argparse
import pkgutil
from collections.abc import Iterable, Sequence
from fnmatch import fnmatch
from importlib import import_module

from benchmarks import cases
from benchmarks.race import CASES
from benchmarks.timing import Result, raced


def row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def header(sizes: Sequence[int]) -> str:
    names = ["Case", "Peer", *(name for rows in sizes for name in (f"{rows:,} rows", "Donkey"))]
    return row(names) + "\n|---|---|" + "--:|--:|" * len(sizes)


def cells(result: Result | None, peer: str, cpu: bool) -> list[str]:
    """Donkey's speed over the peer's (in brackets, from Python); then its own time and memory."""
    if result is None or peer not in result.peers:
        return ["", ""]
    ours, theirs = result.ours, result.peers[peer]
    speed = f"{theirs.seconds / ours.seconds:.2f}×"
    if result.launched:
        speed += f" ({theirs.call_seconds / result.launched.call_seconds:.2f})"
    busy = f", CPU {ours.cpu:.2f} s against {theirs.cpu:.2f}" if cpu else ""
    return [speed, f"{ours.seconds:.2f} s, {ours.mb:.0f} MB{busy}"]


def sizes(text: str) -> list[int]:
    return [
        int(size.upper().replace("K", "000").replace("M", "000000")) for size in text.split(",")
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", default=["*"], help="names or patterns; default: all")
    parser.add_argument("--rows", type=sizes, default="10,1M,10M", help="default: 10,1M,10M")
    parser.add_argument("--tries", type=int, default=3, help="the best counts; default: 3")
    parser.add_argument("--no-python", action="store_true", help="time the command line alone")
    parser.add_argument("--cpu", action="store_true", help="also print processor time")
    parser.add_argument("--list", action="store_true", help="name the cases, and run none")
    options = parser.parse_args()
    for module in pkgutil.iter_modules(cases.__path__):
        import_module(f"{cases.__name__}.{module.name}")
    chosen = [c for name, c in CASES.items() if any(fnmatch(name, p) for p in options.cases)]
    if options.list or not chosen:
        parser.exit(
            0 if chosen else 2, "\n".join(case.name for case in chosen or CASES.values()) + "\n"
        )
    print(header(options.rows))
    for case in chosen:
        results = [
            raced(case, rows, options.tries, not options.no_python)
            if rows <= (case.most_rows or rows)
            else None
            for rows in options.rows
        ]
        for peer in dict.fromkeys(name for result in results if result for name in result.peers):
            figures = (cell for result in results for cell in cells(result, peer, options.cpu))
            print(row([case.name, peer, *figures]), flush=True)


if __name__ == "__main__":
    main()
