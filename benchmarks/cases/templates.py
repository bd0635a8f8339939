"""A CSV file becomes a SQL script: by tokens, by Jinja2, and by generated statements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import dropwhile, takewhile, zip_longest
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data import CHUNK_ROWS, csv_of, employees_csv
from benchmarks.race import Peer, Race, Track, case, duckdb_peer, same_bytes

EMPLOYEES = ("ID", "NAME", "EMAIL", "CITY", "HIRED", "SALARY", "DEPARTMENT", "NOTE")
NUMBERS = ("ID", "SALARY", "DEPARTMENT")
REVIEWS = ("ID", "STARS", "TEXT")
WORDS = ["it's", "a", "good", "kettle,", "wouldn't", "boil", "très", "vite", "and", "the", '"lid"']


@case("templates/tokens")
def tokens(track: Track) -> Race:
    return _tokens(track, employees_csv(track.rows), EMPLOYEES, NUMBERS)


@case("templates/tokens-prose")
def tokens_in_prose(track: Track) -> Race:
    """Another shape: few columns, and long text with apostrophes in nearly every row."""
    source = csv_of(f"reviews-{track.rows}.csv", _reviews(track.rows))
    return _tokens(track, source, REVIEWS, ("ID", "STARS"))


@case("templates/jinja")
def jinja(track: Track) -> Race:
    text = (
        "insert into T values ({{ ID }}, <NAME|upper>, <EMAIL>, <CITY>, <HIRED>, {{ SALARY }},"
        " {% if DEPARTMENT == '7' %}0{% else %}{{ DEPARTMENT }}{% endif %}, <NOTE>);"
    )
    source, (ours, theirs) = employees_csv(track.rows), _outputs(track)
    plain = text.replace("<", "{{ ").replace(">", "|q }}")
    peer = Peer(
        "Jinja2 loop",
        same_bytes(ours, theirs),
        call=["benchmarks.peers.jinja_loop:run", source, theirs, plain],
    )
    template = text.replace("<", "'{{ ").replace(">", " }}'")
    return Race(
        [peer], {"input.filename": source, "output.filename": ours, "output.jinja": template}
    )


@case("templates/script")
def script(track: Track) -> Race:
    """The peer also starts a statement every 1,000 rows."""
    source, (ours, theirs) = employees_csv(track.rows), _outputs(track)
    names = ", ".join(f'"{name}"' for name in EMPLOYEES)
    line = (
        f"""if(n % 1000 = 1, 'insert into "T" ({names}) values' || chr(10), '')"""
        f" || '(' || {_literals(EMPLOYEES, ())}"
        f" || if(n % 1000 = 0 or n = {track.rows}, ');', '),')"
    )
    rows = f"(select *, row_number() over () as n from {_read(source)})"
    peer = duckdb_peer(_copy(line, rows, theirs), lambda: _same_statements(ours, theirs))
    keys = {"output.filename": ours, "output.table": "T", "output.dialect": "sqlite"}
    return Race([peer], {"input.filename": source, **keys})


def _tokens(track: Track, source: Path, names: Sequence[str], bare: Sequence[str]) -> Race:
    ours, theirs = _outputs(track)
    head = f"insert into T ({', '.join(names)}) values ("
    line = f"'{head}' || {_literals(names, bare)} || ');'"
    peer = duckdb_peer(_copy(line, _read(source), theirs), same_bytes(ours, theirs))
    values = ", ".join(f"@{name}@" if name in bare else f"'@{name}@'" for name in names)
    keys = {"output.filename": ours, "output.template": f"{head}{values});"}
    # No old output waits beside the new: at 10M rows, each takes 1.8 GB.
    peer = replace(peer, reset=partial(theirs.unlink, missing_ok=True))
    return Race(
        [peer], {"input.filename": source, **keys}, reset=partial(ours.unlink, missing_ok=True)
    )


def _outputs(track: Track) -> tuple[Path, Path]:
    return track.folder / "ours.sql", track.folder / "theirs.sql"


def _literals(names: Sequence[str], bare: Sequence[str]) -> str:
    quoted = """'''' || replace("{}", '''', '''''') || ''''"""
    literals = (f'"{name}"' if name in bare else quoted.format(name) for name in names)
    return " || ', ' || ".join(f"coalesce({literal}, 'null')" for literal in literals)


def _read(source: Path) -> str:
    return f"read_csv('{source}', all_varchar = true)"


def _copy(line: str, rows: str, target: Path) -> str:
    return f"copy (select {line} from {rows}) to '{target}' (header false, quote '', escape '')"


def _same_statements(ours: Path, theirs: Path) -> bool:
    with ours.open("rb") as our_lines, theirs.open("rb") as their_lines:
        rows = dropwhile(lambda line: not line.startswith(b"insert"), our_lines)
        statements = takewhile(lambda line: not line.startswith((b"--", b"commit;")), rows)
        return all(one == other for one, other in zip_longest(statements, their_lines))


def _reviews(rows: int) -> Iterator[pl.DataFrame]:
    for start in range(0, rows, CHUNK_ROWS):
        count, random = min(CHUNK_ROWS, rows - start), np.random.default_rng(start)
        words = (pl.Series(WORDS).gather(random.integers(0, len(WORDS), count)) for _ in range(30))
        yield pl.select(
            ID=pl.int_range(start + 1, start + count + 1),
            STARS=pl.Series(random.integers(1, 6, count)),
            TEXT=pl.concat_str(map(pl.lit, words), separator=" "),
        )
