"""Every built-in part that takes rows, held to the contract."""

import csv
import gzip
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from html import escape
from pathlib import Path

import fastavro
import javaproperties
import openpyxl
import polars as pl
import pyarrow.parquet as pq
import pytest

from donkey.launch.registry import BUILT_IN
from donkey.testing import GarglerContract, RowsSpitter, SlurperContract, SpitterContract

TABLE = "create table if not exists T (ID text, NAME text);"
WIDTHS = {"width.ID": 6, "width.NAME": 20}


def save_avro(rows, path):
    fields = [{"name": name, "type": ["null", "string"]} for name in rows.columns]
    with path.open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, rows.to_dicts())


def save_xlsx(rows, path):
    book = openpyxl.Workbook()
    for row in [rows.columns, *rows.rows()]:
        book.active.append(row)
    for cell in book.active["B"]:
        cell.data_type = "s"
    book.save(path)


def save_xml(rows, path):
    records = (
        f"<r><ID>{id_}</ID>{f'<NAME>{escape(name)}</NAME>' if name else ''}</r>\n"
        for id_, name in rows.rows()
    )
    path.write_text(f"<all>\n{''.join(records)}</all>")


def save_sqlite(rows, path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(TABLE).executemany("insert into T values (?, ?)", rows.rows())


SAVE = {
    "in.csv": lambda rows, path: rows.write_csv(path),
    "in.JSON": lambda rows, path: path.write_text(json.dumps(rows.to_dicts(), indent=1)),
    "in.jsonl": lambda rows, path: rows.write_ndjson(path),
    "in.jsonl.gz": lambda rows, path: path.write_bytes(gzip.compress(rows.write_ndjson().encode())),
    "in.parquet": lambda rows, path: rows.write_parquet(path, row_group_size=700),
    "in.avro": save_avro,
    "in.xlsx": save_xlsx,
    "in.xml": save_xml,
    "in.fixed": lambda rows, path: path.write_text(
        "".join(f"{id_:6}{name or '':20}\n" for id_, name in rows.rows())
    ),
    "in.sql": save_sqlite,
}


class TestSlurpers(SlurperContract):
    @pytest.fixture(autouse=True, params=SAVE)
    def _each(self, request):
        self.name = request.param

    def source(self, rows, folder):
        SAVE[self.name](rows, path := folder / self.name)
        if path.suffix == ".sql":
            return {"input.db.url": f"sqlite:///{path}", "input.table": "T"}
        widths = WIDTHS if path.suffix == ".fixed" else {}
        return {"input.filename": path} | {f"input.{key}": n for key, n in widths.items()}


class TestPropertiesSlurper(SlurperContract):
    def source(self, rows, folder):
        (folder / "in.properties").write_text(javaproperties.dumps(self.expected(rows)))
        return {"input.filename": folder / "in.properties"}

    def expected(self, rows):
        return rows.fill_null("none").rows()


class TestApiSlurper(SlurperContract):
    @pytest.fixture(autouse=True)
    def _server(self, serve):
        self.serve = serve

    def source(self, rows, folder):
        pages = [page.to_dicts() for page in rows.iter_slices(len(rows) // 2 + 1)] + [[]]
        server = self.serve(lambda request: pages[int(request.params.get("page", 1)) - 1])
        return {"input.url": server.url, "input.http.page": "page"}


class TestFilesSlurper(SlurperContract):
    def source(self, rows, folder):
        self.folder = folder
        for id_ in rows["ID"]:
            (folder / f"{id_[1:]:0>5}").touch()
        return {"input.slurper": "files", "input.filename": folder / "0*"}

    def expected(self, rows):
        return [(f"{n:05}", str(self.folder / f"{n:05}")) for n in range(1, rows.height + 1)]


def values(records):
    return [tuple(record.values()) for record in records]


def load_csv(path):
    rows = list(csv.reader(path.read_text().splitlines()))[1:]
    return [(id_, name or None) for id_, name in rows]


def load_avro(path):
    with path.open("rb") as file:
        return values(fastavro.reader(file))


def load_xlsx(path):
    return list(openpyxl.load_workbook(path).active.values)[1:]


def load_gzipped_xlsx(path):
    with gzip.open(path) as file:
        return load_xlsx(file)


def load_script(path):
    with closing(sqlite3.connect(":memory:")) as database:
        return (
            database.executescript(TABLE + path.read_text()).execute("select * from T").fetchall()
        )


def load_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("select * from T").fetchall()


INSERT = "insert into T values ('@ID@', '@NAME@');"
LOAD = {
    "out.csv": ({"spreadsheet": False}, load_csv),
    "out.json": ({}, lambda path: values(json.loads(path.read_text()))),
    "out.jsonl": ({}, lambda path: values(map(json.loads, path.read_text().splitlines()))),
    "out.parquet": ({}, lambda path: values(pq.read_table(path).to_pylist())),
    "out.avro": ({}, load_avro),
    "out.xlsx": ({}, load_xlsx),
    "out.xlsx.gz": ({}, load_gzipped_xlsx),
    "out.fixed": (
        WIDTHS,
        lambda path: [
            (s[:6].strip(), s[6:].strip() or None) for s in path.read_text().splitlines()
        ],
    ),
    "out.file": ({"template": INSERT}, load_script),
    "out.script.sql": ({"table": "T"}, load_script),
    "out.table": ({"table": "T"}, load_sqlite),
    "out.statement": ({"template": INSERT}, load_sqlite),
}


class TestSpitters(SpitterContract):
    @pytest.fixture(autouse=True, params=LOAD)
    def _each(self, request):
        self.name = request.param

    def target(self, folder):
        (keys, load), path = LOAD[self.name], folder / self.name
        place = {"filename": path}
        if load is load_sqlite:
            with closing(sqlite3.connect(path)) as database:
                database.execute(TABLE)
            place = {"db.url": f"sqlite:///{path}"}
        return {f"output.{key}": value for key, value in (keys | place).items()}

    def stored(self, folder):
        return LOAD[self.name][1](folder / self.name)


ID_SCHEMA = {"type": "record", "name": "r", "fields": [{"name": "ID", "type": "string"}]}
STEPS = {
    "cache": ({"names.key": "ID", "names.value": "NAME"}, lambda rows: rows),
    "check": ({"unique": "ID", "rule.named": "ID <> ''"}, lambda rows: rows),
    "columns": ({"keep": "NAME"}, lambda rows: rows.select("NAME")),
    "diff": (
        {"keys": "ID", "input.filename": "old.csv"},
        lambda rows: rows.with_columns(CHANGE=pl.lit("insert")),
    ),
    "filter": ({"where": "NAME <> 'Fred'"}, lambda rows: rows.filter(pl.col("NAME") != "Fred")),
    "flatten": ({}, lambda rows: rows),
    "lookup": (
        {"on": "ID", "input.filename": "teams.csv", "missing": "null"},
        lambda rows: rows.with_columns(TEAM=pl.when(ID="r1").then(pl.lit("red"))),
    ),
    "map": ({"sql.LOUD": "ID || '!'"}, lambda rows: rows.select(pl.col("ID") + "!")),
    "mask": (
        {"secret": "a secret that is long enough", "keep": "ID", "as.NAME": "null"},
        lambda rows: rows.with_columns(NAME=None),
    ),
    "query": ({"sql": "select ID from rows order by ID"}, lambda rows: rows[["ID"]].sort("ID")),
    "schema": ({"filename": "id.avsc"}, lambda rows: rows.select("ID")),
}


class TestGarglers(GarglerContract):
    @pytest.fixture(autouse=True, params=STEPS)
    def _each(self, request, folder):
        self.name = request.param

    def step(self, folder):
        (folder / "old.csv").write_text("ID,NAME\n")
        (folder / "teams.csv").write_text("ID,TEAM\nr1,red\n")
        (folder / "id.avsc").write_text(json.dumps(ID_SCHEMA))
        keys = {f"{self.name}.{key}": value for key, value in STEPS[self.name][0].items()}
        return {"garglers": self.name, **keys}

    def expected(self, rows):
        return STEPS[self.name][1](rows).rows()


def test_no_built_in_is_left_out():
    slurpers = {name.split(".")[1].lower() for name in SAVE} | {"properties", "files", "api"}
    assert set(STEPS) == set(BUILT_IN["gargler"])
    assert slurpers == set(BUILT_IN["slurper"])
    assert {name.split(".")[1] for name in LOAD} == set(BUILT_IN["spitter"])


@dataclass(frozen=True)
class HastySpitter:
    filename: Path

    def open(self, schema):
        self.filename.write_text("")
        return RowsSpitter()


def test_the_contract_catches_a_spitter_that_does_not_stage(tmp_path):
    class Hasty(SpitterContract):
        def target(self, folder):
            return {"output.spitter": f"{__name__}:HastySpitter", "output.filename": folder / "x"}

        def stored(self, folder):
            return []

    with pytest.raises(AssertionError):
        Hasty().test_a_failed_first_run_leaves_no_file(tmp_path)
    assert (tmp_path / "x").exists()
