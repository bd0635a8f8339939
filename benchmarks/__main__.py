"""Time Donkey beside its peers, and print a table with the worst case first."""

import argparse
import compileall
import sys
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.race import Case, all_cases
from benchmarks.results import Failure, Outcome, Result, record, recorded
from benchmarks.table import summary, table
from benchmarks.timing import ROOT, raced


def sizes(text: str) -> list[int]:
    return [
        int(size.upper().replace("K", "000").replace("M", "000000")) for size in text.split(",")
    ]


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", default=["*"], help="names or patterns; default: all")
    add("--rows", type=sizes, default="10,1M,10M", help="default: 10,1M,10M")
    add("--tries", type=int, default=3, help="the best counts; default: 3")
    add("--no-python", action="store_true", help="time the command line alone")
    add("--cpu", action="store_true", help="also print processor time")
    add("--list", action="store_true", help="name the cases, and run none")
    add("--record", type=Path, metavar="FILE", help="add each result to this file as it arrives")
    add("--resume", action="store_true", help="skip the races whose results are in the record")
    add("--table", action="store_true", help="print the record's table, and run nothing")
    return parser


def swept(cases: Sequence[Case], options: argparse.Namespace) -> list[Outcome]:
    """The cases' outcomes: those of this sweep, and at other sizes those of the record."""
    outcomes = recorded(options.record) if options.record and options.record.exists() else {}
    races = [(c, rows) for c in cases for rows in options.rows if rows <= (c.most_rows or rows)]
    for case, rows in [] if options.table else races:
        if options.resume and isinstance(outcomes.get((case.name, rows)), Result):
            continue
        outcome = outcomes[case.name, rows] = raced(
            case, rows, options.tries, python=not options.no_python
        )
        print(summary(outcome, options.cpu), file=sys.stderr)
        if options.record:
            record(outcome, options.record)
    names = {case.name for case in cases}
    return [outcome for outcome in outcomes.values() if outcome.case in names]


def main() -> None:
    parser = command_line()
    options = parser.parse_args()
    if (options.resume or options.table) and not options.record:
        parser.error("--resume and --table need --record")
    if options.table and not options.record.exists():
        parser.error(f"there is no record {options.record}")
    cases = all_cases()
    chosen = [case for case in cases if any(fnmatch(case.name, p) for p in options.cases)]
    if options.list or not chosen:
        parser.exit(0 if chosen else 2, "".join(f"{case.name}\n" for case in chosen or cases))
    # As an installation does, or the first race would pay for it.
    compileall.compile_dir(ROOT / "donkey", quiet=2)
    outcomes = swept(chosen, options)
    print(table([outcome for outcome in outcomes if isinstance(outcome, Result)], options.cpu))
    if failures := [outcome for outcome in outcomes if isinstance(outcome, Failure)]:
        sys.exit("\n".join(summary(failure, options.cpu) for failure in failures))


if __name__ == "__main__":
    main()
