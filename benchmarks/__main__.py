"""Time Donkey beside its peers, and print a table with the worst case first.

With no case named it runs the main jobs, in under ten minutes. '*' is the long sweep.
"""

import argparse
import compileall
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.data import discarding_new_inputs
from benchmarks.main_jobs import MAIN_JOBS
from benchmarks.page import write_page
from benchmarks.race import Case, all_cases
from benchmarks.results import Failure, Outcome, Result, record, recorded
from benchmarks.table import summary, table
from benchmarks.timing import ROOT, raced

SWEEP_SIZES = [10, 1_000_000, 10_000_000]
PAGE = ROOT / "docs" / "background" / "benchmarks.md"


def sizes(text: str) -> list[int]:
    return [
        int(size.upper().replace("K", "000").replace("M", "000000")) for size in text.split(",")
    ]


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help="names or patterns; default: the main jobs")
    add("--rows", type=sizes, help="default: each main job's own, or else 10,1M,10M")
    add("--tries", type=int, default=3, help="the best counts; default: 3")
    add("--no-python", action="store_true", help="time the command line alone")
    add("--cpu", action="store_true", help="also print processor time")
    add("--list", action="store_true", help="name the cases, and run none")
    add("--record", type=Path, metavar="FILE", help="add each result to this file as it arrives")
    add("--resume", action="store_true", help="skip the races whose results are in the record")
    add("--table", action="store_true", help="print the record's table, and run nothing")
    add("--page", action="store_true", help="write the record's main jobs into the docs instead")
    add("--keep-inputs", action="store_true", help="leave them for later races; a sweep's: 40 GB")
    return parser


def choose_races(options: argparse.Namespace) -> list[tuple[Case, int]]:
    cases = {case.name: case for case in all_cases()}
    if options.cases:
        named = [name for name in cases if any(fnmatch(name, each) for each in options.cases)]
        races = [(cases[name], rows) for name in named for rows in options.rows or SWEEP_SIZES]
    else:
        races = [
            (cases[job.case], rows) for job in MAIN_JOBS for rows in options.rows or [job.rows]
        ]
    return [(case, rows) for case, rows in races if rows <= (case.most_rows or rows)]


def run_races(races: Sequence[tuple[Case, int]], options: argparse.Namespace) -> list[Outcome]:
    """The cases' outcomes: those of these races, and at other sizes those of the record."""
    outcomes = recorded(options.record) if options.record and options.record.exists() else {}
    for case, rows in [] if options.table or options.page else races:
        if options.resume and isinstance(outcomes.get((case.name, rows)), Result):
            continue
        with nullcontext() if options.keep_inputs else discarding_new_inputs():
            outcome = raced(case, rows, options.tries, python=not options.no_python)
        outcomes[case.name, rows] = outcome
        print(summary(outcome, options.cpu), file=sys.stderr)
        if options.record:
            record(outcome, options.record)
    names = {case.name for case, _ in races}
    return [outcome for outcome in outcomes.values() if outcome.case in names]


def publish(results: Sequence[Result], races: Sequence[tuple[Case, int]]) -> None:
    """A job that has no result stops it, so that the page can't lose its losses."""
    titles = {job.case: job.title for job in MAIN_JOBS}
    by_race = {(result.case, result.rows): result for result in results}
    if missing := [case.name for case, rows in races if (case.name, rows) not in by_race]:
        sys.exit(f"the record has no result for {', '.join(missing)}")
    write_page(PAGE, [(titles[case.name], by_race[case.name, rows]) for case, rows in races])


def main() -> None:
    parser = command_line()
    options = parser.parse_args()
    if (options.resume or options.table or options.page) and not options.record:
        parser.error("--resume, --table and --page need --record")
    if (options.table or options.page) and not options.record.exists():
        parser.error(f"there is no record {options.record}")
    if options.page and options.cases:
        parser.error("--page is for the main jobs, so name no case")
    if not (races := choose_races(options)):
        parser.error("no case has that name and runs at that size. See --list '*'")
    if options.list:
        print(*dict.fromkeys(case.name for case, _ in races), sep="\n")
        return
    # As an installation does, or the first race would pay for it.
    compileall.compile_dir(ROOT / "donkey", quiet=2)
    outcomes = run_races(races, options)
    results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
    if options.page:
        publish(results, races)
        return
    print(table(results, options.cpu))
    if failures := [outcome for outcome in outcomes if isinstance(outcome, Failure)]:
        sys.exit("\n".join(summary(failure, options.cpu) for failure in failures))


if __name__ == "__main__":
    main()
