"""`import`, against the job that it prints. It reads no rows, so only its start-up counts."""

import json
import sys

import polars as pl

from benchmarks import data
from benchmarks.race import Peer, Race, Track, case
from donkey.embulk.job import import_job


@case("import/csv-to-stdout", most_rows=10)
def csv_to_stdout(track: Track) -> Race:
    source = data.employees_csv(track.rows)
    columns = [{"name": name, "type": "string"} for name in pl.read_csv(source, n_rows=0).columns]
    parser = {"type": "csv", "skip_header_lines": 1, "columns": columns}
    plugins = {
        "in": {"type": "file", "path_prefix": str(source), "parser": parser},
        "out": {"type": "stdout"},
    }
    config, job, report = (track.folder / n for n in ("config.yml", "its.properties", "its.json"))
    config.write_text(json.dumps(plugins), encoding="utf-8")
    job.write_text(import_job(config).text, encoding="utf-8")
    its_job = Peer(
        "its job",
        lambda: pl.read_json(report)["written"].item() == track.rows,
        [sys.executable, "-m", "donkey", "run", "-q", "--report", report, job],
    )
    return Race([its_job], arguments=["import", config])
