"""`guess`, against the job that it prints. The aim is a speed of 0.5× or more."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks import data
from benchmarks.race import Peer, Race, Track, case
from donkey.guessing.guess import guess_job


def _european(rows: int) -> Path:
    frames = (
        frame.with_columns(
            pl.col("HIRED").str.to_date().dt.to_string("%d.%m.%Y"),
            pl.col("SALARY").str.replace(r"(\d{3})\.", ".$1,"),
        )
        for frame in data.employees(rows)
    )
    return data.csv_of(f"employees-european-{rows}.csv", frames, separator=";")


def _json_lines(rows: int) -> Path:
    return data.made(
        f"employees-text-{rows}.jsonl",
        lambda path: pl.scan_csv(data.employees_csv(rows), infer_schema=False).sink_ndjson(path),
    )


def _guess(source: Callable[[int], Path], target: str, track: Track) -> Race:
    path, output = str(source(track.rows)), track.folder / target
    job, report = track.folder / "guessed.properties", track.folder / "guessed.json"
    job.write_text(guess_job(path, str(output)).text, encoding="utf-8")
    its_job = Peer(
        "its job",
        lambda: pl.read_json(report)["written"].item() == track.rows,
        [sys.executable, "-m", "donkey", "run", "-q", "--report", report, job],
        reset=partial(output.unlink, missing_ok=True),
    )
    return Race([its_job], arguments=["guess", path, "--to", output])


case("guess/csv-to-csv")(partial(_guess, data.employees_csv, "out.csv"))
case("guess/csv-to-sqlite")(partial(_guess, data.employees_csv, "out.db"))
case("guess/european-to-parquet")(partial(_guess, _european, "out.parquet"))
case("guess/jsonl-to-script")(partial(_guess, _json_lines, "out.sql"))
