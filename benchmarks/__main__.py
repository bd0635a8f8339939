"""Time Donkey beside its peers, and print a table."""

import argparse
import pkgutil
from fnmatch import fnmatch
from importlib import import_module

from benchmarks import cases
from benchmarks.race import CASES
from benchmarks.timing import Result, results

HEADER = (
    "| Case | Rows | Peer | Peer, s | Donkey, s | Speed | From Python | Donkey, MB |\n"
    "|---|--:|---|--:|--:|--:|--:|--:|"
)


def line(result: Result, cpu: bool) -> str:
    cells = [
        result.case,
        f"{result.rows:,}",
        result.peer,
        f"{result.theirs['seconds']:.2f}",
        f"{result.ours['seconds']:.2f}",
        f"{result.ratio:.2f}×",
        f"{result.python_ratio:.2f}×" if result.python_ratio else "",
        f"{result.ours['mb']:.0f}",
    ]
    note = (
        f" CPU s: peer {result.theirs['cpu']:.2f}, Donkey {result.ours['cpu']:.2f}" if cpu else ""
    )
    return f"| {' | '.join(cells)} |{note}"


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
    print(HEADER)
    for case in chosen:
        for rows in options.rows:
            if rows <= (case.most_rows or rows):
                for result in results(case, rows, options.tries, not options.no_python):
                    print(line(result, options.cpu), flush=True)


if __name__ == "__main__":
    main()
