"""On a real scheduler and workers, each a process of its own on loopback."""

import json
import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace

import polars as pl
import psutil
import pytest
from distributed import Client

from donkey import ConfigError, DataError
from tests.support.processes import started, wait_until

RULES = """
import os, pathlib, time

class Double:
    def __init__(self, trap: str = "", folder: pathlib.Path = pathlib.Path()):
        self.trap, self.folder = trap, folder

    def transform(self, row):
        if row["ID"] == "7-5" and self.trap and not (self.folder / "sprung").exists():
            (self.folder / "sprung").touch()
            os.kill(os.getpid(), 9) if self.trap == "die" else time.sleep(3)
        return None if row["ID"].endswith("3") else {**row, "TWICE": 2 * int(row["N"])}

class Uneven:
    def __init__(self, values: tuple[str, ...]):
        self.values = values

    def transform(self, row):
        value = self.values[int(row["ID"])]
        return dict(row) if value == "absent" else {**row, "X": eval(value)}

def cached(row, cache):
    return cache[row["ID"]]

class Peek:
    def transform(self, row):
        return {"SEEN": os.environ["SHOP"]}
"""
KEYS = {
    "input.filename": "in/*.csv",
    "input.source_column": "FILE",
    "input.line_column": "LINE",
    "garglers": "double",
    "double.gargler": "cluster_rules:Double",
    "output.filename": "out.sql",
    "output.template": "values ('@ID@', @TWICE@, @CODE@, '@FILE@', @LINE@);",
    "rejects.max": 36,
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    home = tmp_path_factory.mktemp("dask")
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def dask(*words):
        command = [sys.executable, "-m", "dask", *words, *loopback, "--scheduler-file", "at.json"]
        return subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL)

    processes = [
        dask("scheduler", "--port", "0"),
        *(dask("worker", "--nthreads", "1") for _ in "12"),
    ]
    try:
        with Client(scheduler_file=str(home / "at.json"), set_as_default=False) as client:
            client.wait_for_workers(2, 120)
            found = client.scheduler.address
        yield found
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait(60)


@pytest.fixture(autouse=True)
def _files(folder):
    """Each has a bad row for the reader, for the Transformer and for the Spitter."""
    (folder / "cluster_rules.py").write_text(RULES)
    (folder / "in").mkdir()
    for file in range(12):
        rows = [("ID", "N", "CODE"), *((f"{file}-{n}", n, n) for n in range(200))]
        rows += [("short",), (f"{file}-a", "x", 1), (f"{file}-b", 1, "007")]
        lines = (",".join(map(str, row[:: -1 if file % 2 else 1])) for row in rows)
        (folder / f"in/{file:02}.csv").write_text("\n".join(lines))


@pytest.fixture
def outcome(launch, folder):
    def outcome(keys):
        report = replace(launch(keys), seconds=0)
        files = {path.name: path.read_bytes() for path in folder.glob("[od]*.*")}
        for name in files:
            (folder / name).unlink()
        return report, files

    return outcome


def test_output_counts_and_rejects_equal_one_processs(outcome, address, folder):
    alone = outcome(KEYS)
    assert (alone[0].written, alone[0].filtered, alone[0].rejected) == (2160, 240, 36)
    assert outcome(KEYS | {"cluster.address": address, "cluster.dirname": "stage"}) == alone
    assert os.listdir(folder / "stage") == []


def test_steps_that_need_all_rows_stay_in_the_parent(outcome, address):
    keys = {"input.filename": "in/*.csv", "output.filename": "out.csv", "rejects.max": 9999}
    keys |= {"garglers": "map,check,query", "map.from.N": "N", "map.sql.R": "row_number()"}
    keys |= {"check.unique": "N", "query.sql": "select count(*) as C, max(R) as R from rows"}
    alone = outcome(keys)
    assert alone[1]["out.csv"] == b"C,R\n201,201\n"
    assert outcome(keys | {"cluster.address": address}) == alone


@pytest.mark.parametrize(
    "keys",
    [
        {"output.filename": "out-@N@.csv"},
        {"output.filename": "out.xlsx", "output.sheet": "@N@"},
        {"output.db.url": "sqlite:///out.db", "output.table": "t", "output.new_columns": "add"}
        | {"output.mode": "replace", "output.slice": "N", "output.children": "L"},
    ],
    ids=["files", "sheets", "slice, new columns and children"],
)
def test_outputs_that_follow_the_data(launch, address, folder, keys):
    for file in range(3):
        rows = ({"ID": file * 9 + n, "N": n % 2, f"C{file}": n, "L": [n] * n} for n in range(3))
        (folder / f"in/{file}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    keys = keys | {"input.filename": "in/*.jsonl", "input.union": True}

    def written(more):
        with closing(sqlite3.connect("out.db")) as db:
            db.executescript(
                "create table t (ID int primary key, N int); insert into t values (-1, 1)"
            )
            db.commit()
            assert launch(keys | more).written == 9
            found = [*db.iterdump(), *(path.read_text() for path in sorted(folder.glob("*.csv")))]
        found += [
            pl.read_excel(p, sheet_id=0, engine="openpyxl")["1"].rows()
            for p in folder.glob("*.xlsx")
        ]
        for path in folder.glob("out*"):
            path.unlink()
        return found

    alone = written({})
    assert len(alone) > 4
    assert written({"cluster.address": address}) == alone


def test_a_local_cluster_gives_the_same_and_prints_nothing(outcome, capfd, folder):
    (folder / "own").mkdir()
    (folder / "own/neighbour.py").write_text("def keep(row): return True")
    (folder / "own/late.py").write_text(
        "def keep(row): import neighbour; return neighbour.keep(row)"
    )
    (folder / "own/job.properties").write_text("garglers=filter,double\nfilter.call=late:keep")
    own = folder / "own/job.properties"
    assert outcome([KEYS, own, {"cluster.workers": 2}]) == outcome([KEYS, own])
    assert capfd.readouterr() == ("", "")


def test_the_reject_limit_holds_for_the_whole_job(launch, address, folder):
    with pytest.raises(DataError, match=r"(?s)in/00\.csv, line 202.*more than rejects.max=35"):
        launch(KEYS | {"cluster.address": address, "rejects.max": 35})
    assert not (folder / "out.sql").exists()


def test_a_file_that_lacks_a_column_is_an_error(launch, address, folder):
    (folder / "in/12.csv").write_text("ID,N\n1,2\n")
    with pytest.raises(DataError, match=r"12\.csv.*CODE"):
        launch(KEYS | {"cluster.address": address})


def test_json_files_of_different_shapes_merge_as_in_one_process(outcome, address, folder):
    records = [{"a": 1, "m": "x"}, {"b": {"c": 1}, "m": 2}, {"a": 2.5, "b": {"d": "x"}}]
    for number, record in enumerate(records):
        (folder / f"in/{number}.jsonl").write_text(json.dumps(record))
    keys = {"input.filename": "in/*.jsonl", "output.filename": "out.jsonl"}
    assert outcome(keys | {"cluster.address": address}) == outcome(keys)


@pytest.mark.parametrize(
    "values", ["1,absent,absent", "absent,absent,1", "1,2.5,'t'", "None,5,5", "'t',2,1/0"]
)
def test_shares_whose_first_rows_differ_give_what_one_process_does(
    outcome, address, folder, values
):
    for name, rows in enumerate(["", "0\n", "1\n", "", "2\n"]):
        (folder / f"in/{name}.tsv").write_text(f"ID\n{rows}")
    keys = {"input.filename": "in/*.tsv", "output.filename": "out.jsonl", "rejects.max": 3}
    keys |= {"garglers": "u", "u.gargler": "cluster_rules:Uneven", "u.values": values}
    assert outcome(keys | {"cluster.address": address}) == outcome(keys)


def test_a_transformer_that_always_raises_is_named(launch, address, folder):
    for path in folder.glob("in/*"):
        path.write_text("ID,N,CODE\n1,x,1\n")
    with pytest.raises(DataError, match=r"in/00\.csv, line 2: Double.transform .* ValueError"):
        launch(KEYS | {"cluster.address": address, "rejects.max": 0})


def test_a_step_that_turns_out_to_need_all_rows_runs_in_the_parent(outcome, address, folder):
    for name in "ab":
        (folder / f"in/{name}.tsv").write_text(f'ID\tJ\n1\t{{"{name}":1}}\n')
    keys = {"input.filename": "in/*.tsv", "output.filename": "out.jsonl", "input.type.J": "json"}
    keys |= {"garglers": "filter,flatten,columns", "filter.where": "ID = 1", "columns.drop": "ID"}
    spread = outcome(keys | {"cluster.address": address})
    assert spread == outcome(keys)
    assert spread[1]["out.jsonl"] == b'{"J_a":1,"J_b":null}\n{"J_a":null,"J_b":1}\n'


def test_local_workers_do_not_inherit_a_targets_url(launch, folder, monkeypatch, postgresql):
    monkeypatch.setenv("SHOP", postgresql.url + "&password=hunter2")
    keys = {"input.filename": "in/00.csv", "rejects.max": 1, "cluster.workers": 1}
    keys |= {"garglers": "p", "p.gargler": "cluster_rules:Peek"}
    launch(keys | {"output.db.url": "${SHOP}", "output.table": "t"})
    assert postgresql.query("select distinct length(t::text) < 9 from t") == [(True,)]


def test_a_diff_runs_in_the_parent(outcome, address, folder):
    (folder / "before.csv").write_text("ID,TWICE\n0-1,2\n0-2,5\ngone,1\n")
    keys = {
        **KEYS,
        "garglers": "double,columns,diff",
        "columns.keep": "ID,TWICE",
        "diff.input.filename": "before.csv",
        "diff.keys": "ID",
        "output.template": "values ('@ID@', '@CHANGE@');",
    }
    assert outcome(keys | {"cluster.address": address}) == outcome(keys)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"input.max_rows": 5}, "max_rows needs all rows"),
        ({"input.filename": "-"}, "needs files as its input"),
        ({"cluster.workers": 2}, "one of cluster.address and cluster.workers"),
    ],
)
def test_what_cannot_be_shared_is_refused(launch, address, keys, said):
    with pytest.raises(ConfigError, match=said):
        launch(KEYS | {"cluster.address": address} | keys)


def test_workers_get_no_password_that_they_have_no_use_for(
    launch, address, monkeypatch, postgresql
):
    sent, submit = [], Client.submit
    monkeypatch.setattr(Client, "submit", lambda *a, **k: sent.append(a[2]) or submit(*a, **k))
    target = {"db.url": postgresql.url, "db.password": "hunter2", "table": "t"}
    keys = {f"output.{key}": value for key, value in target.items()}
    keys |= {"output.filename": None, "output.template": None, "cluster.address": address}
    assert launch(KEYS | keys).written == postgresql.query("select count(*) from t")[0][0] == 2172
    assert b"Double" in sent[0].parts
    assert not any("hunter2" in repr(order) for order in sent)


def test_a_killed_worker_changes_nothing(outcome, address, folder):
    trapped = KEYS | {"cluster.address": address, "double.trap": "die", "double.folder": "."}
    assert outcome(trapped) == outcome(KEYS)
    assert (folder / "sprung").exists()


def test_a_killed_parent_leaves_the_target_untouched(address, folder):
    keys = {"cluster.address": address, "cluster.dirname": "stage", "double.trap": "wait"}
    lines = (f"{key}={value}" for key, value in (KEYS | keys | {"double.folder": "."}).items())
    (folder / "job.properties").write_text("\n".join(lines))
    (folder / "out.sql").write_text("old")
    with started("run", "job.properties") as parent:
        wait_until((folder / "sprung").exists)
        parent.kill()
        assert parent.wait() == -9
    assert (folder / "out.sql").read_text() == "old"
    assert not (folder / "donkey.rejects.csv").exists()


def test_a_local_cluster_listens_on_loopback_and_ends_with_a_killed_parent(folder):
    keys = {"cluster.workers": 2, "cluster.dirname": "stage", "double.trap": "wait"}
    lines = (f"{key}={value}" for key, value in (KEYS | keys | {"double.folder": "."}).items())
    (folder / "job.properties").write_text("\n".join(lines))
    with started("run", "job.properties") as parent:
        wait_until((folder / "sprung").exists, 120)
        children = psutil.Process(parent.pid).children(recursive=True)
        everyone = [psutil.Process(parent.pid), *children]
        bound = [each.laddr.ip for process in everyone for each in process.net_connections()]
        parent.kill()
        wait_until(lambda: not any(map(is_alive, children)))
    assert len(children) >= 2
    assert set(bound) == {"127.0.0.1"}
    assert not (folder / "out.sql").exists()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_the_cache_is_written_by_the_parent_and_read_by_workers(outcome, address):
    rows = {"input.filename": "in/*.csv", "output.filename": "out.csv", "rejects.max": 12}
    writing = rows | {"garglers": "cache", "cache.codes.key": "ID", "cache.codes.value": "CODE"}
    reading = rows | {"garglers": "map", "map.call.CODE": "cluster_rules:cached"}
    for keys in (writing, reading):
        spread = outcome(keys | {"cluster.address": address})
        assert spread == outcome(keys | {"cache.dirname": "alone"})
    assert spread[1]["out.csv"].splitlines()[:3] == [b"CODE", b"0", b"1"]


@pytest.mark.parametrize("seed", range(3))
def test_files_of_uneven_sizes_each_come_once_and_in_order(outcome, address, folder, seed):
    sizes = random.Random(seed).choices([0, 0, 1, 3, 40, 2000], k=60)
    for file, size in enumerate(sizes):
        rows = "".join(f"{file}-{row}\n" for row in range(size))
        (folder / f"in/{file:02}.tsv").write_text(f"ID\n{rows}")
    keys = {"input.filename": "in/*.tsv", "output.filename": "out.csv"}
    spread = outcome(keys | {"cluster.address": address})
    assert spread == outcome(keys)
    assert spread[0].written == sum(sizes)


def test_each_of_several_tables_is_shared_out(launch, address, folder):
    keys = {"tables": "00,01", "input.dirname": "in"}
    alone = launch(keys | {"output.dirname": "alone", "rejects.max": 99})
    keys |= {"output.dirname": "out", "rejects.max": 99, "cluster.address": address}
    assert launch(keys).written == alone.written > 0
    assert (folder / "out/01.csv").read_text() == (folder / "alone/01.csv").read_text()
    with pytest.raises(ConfigError, match="types=guess needs all rows in one place"):
        launch(keys | {"input.types": "guess"})
