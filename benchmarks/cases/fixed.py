"""Fixed width, to and from CSV."""

import polars as pl

from benchmarks.cases.formats import same_rows
from benchmarks.data import employees_csv, made
from benchmarks.race import Race, Track, case, duckdb_peer, same_bytes

WIDTHS = {"ID": 9, "NAME": 20, "EMAIL": 26, "CITY": 14, "HIRED": 10, "SALARY": 10}


@case("formats/fixed-out")
def fixed_out(track: Track) -> Race:
    source = employees_csv(track.rows)
    line = " || ".join(f"rpad({name}, {width}, ' ')" for name, width in WIDTHS.items())
    sql = (
        f"copy (select {line} from read_csv('{source}', all_varchar = true))"
        " to 'theirs.txt' (header false, quote '', delimiter '|')"
    )
    widths = {f"output.width.{name}": width for name, width in WIDTHS.items()}
    same = same_bytes(track.folder / "ours.txt", track.folder / "theirs.txt")
    keys = {"input.filename": source, "output.filename": "ours.txt", **widths}
    return Race([duckdb_peer(sql, same)], keys)


@case("formats/fixed-in")
def fixed_in(track: Track) -> Race:
    cells = (pl.col(name).str.pad_end(width) for name, width in WIDTHS.items())
    lines = pl.scan_csv(employees_csv(track.rows), infer_schema=False).select(pl.concat_str(cells))
    source = made(
        f"employees-{track.rows}.txt",
        lambda path: lines.sink_csv(path, include_header=False, quote_style="never"),
    )
    columns, start = [], 1
    for name, width in WIDTHS.items():
        columns.append(f'trim(substr(line, {start}, {width})) as "{name}"')
        start += width
    sql = (
        f"copy (select {', '.join(columns)} from read_csv('{source}', header = false,"
        " delim = '|', quote = '', columns = {line: text})) to 'theirs.csv'"
    )
    widths = {f"input.width.{name}": width for name, width in WIDTHS.items()}
    keys = {"input.filename": source, **widths, "output.filename": "ours.csv"}
    return Race([duckdb_peer(sql, same_rows(track, "csv", pl.scan_csv))], keys)
