import logging
import os
import signal
import sqlite3
import threading
import time
from contextlib import closing

import javaproperties
import pytest

from donkey import ConfigError, DataError, Dna, PassingError, Retry, Watcher, wire
from tests.support.processes import started, wait_until

TO_FILES = {"watch.dirname": "inbox", "watch.settle": 0, "output.filename": "out/load.csv"}
TO_TABLE = {
    "watch.dirname": "inbox",
    "watch.settle": 0,
    "output.db.url": "sqlite:///shop.db",
    "output.table": "sales",
}
# Dies without a word at the step that the environment names.
CRASHING = """
import os, shutil
from donkey.jobs.inbox import Inbox

def die(*_):
    os.kill(os.getpid(), 9)

def after(function):
    return lambda *arguments: (function(*arguments), die())

class Crash:
    def __init__(self):
        step = os.environ.get("DIE_AT")
        if step == "claim" and not hasattr(Inbox, "patched"):
            Inbox.claim, Inbox.patched = after(Inbox.claim), True
        if step == "commit":
            Inbox.file_away = die
        if step == "move":
            shutil.move = after(os.rename)

    def transform(self, row):
        if os.environ.get("DIE_AT") == "load" and row["ID"] == "3":
            die()
        return row
"""


@pytest.fixture
def inbox(folder):
    (folder / "inbox").mkdir()
    return folder / "inbox"


def names(folder):
    return sorted(path.name for path in folder.glob("[!.]*") if path.is_file())


def loaded(folder):
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        return [id_ for (id_,) in database.execute("select ID from sales order by rowid")]


def job_file(folder, keys):
    (folder / "job.properties").write_text(
        javaproperties.dumps({k: str(v) for k, v in keys.items()})
    )
    return "job.properties"


def test_files_go_in_name_order_and_a_bad_one_stops_no_other(launch, folder, inbox, caplog):
    files = {"d.CSV": "ID\n4\n", "a.csv": "ID\n1\n", "b.csv": "ID\n2\n3,3\n", "c.csv": "NAME\nx\n"}
    for name, text in files.items():
        (inbox / name).write_text(text)
    with caplog.at_level(logging.INFO), pytest.raises(DataError, match="2 of 4 files") as failure:
        launch(TO_TABLE)
    assert failure.value.report.written == 2
    assert loaded(folder) == ["1", "4"]
    assert names(inbox) == names(inbox / "working") == []
    assert names(inbox / "completed") == ["a.csv", "d.CSV"]
    assert names(inbox / "errors") == ["b.csv", "b.csv.error.txt", "c.csv", "c.csv.error.txt"]
    assert "line 3" in (inbox / "errors/b.csv.error.txt").read_text()
    assert [line.split(":")[0] for line in caplog.messages] == sorted(files)
    assert "read 1 row, wrote 1" in caplog.messages[0]


def test_a_name_that_comes_twice_overwrites_nothing(launch, folder, inbox):
    for number in "12":
        (inbox / "sales.csv").write_text(f"ID\n{number}\nbad,{number}\n")
        launch({**TO_FILES, "rejects.max": 1})
    assert names(inbox / "completed") == ["sales-2.csv", "sales.csv"]
    assert (folder / "out/load-sales.csv").read_text() == "ID\n1\n"
    assert (folder / "out/load-sales-2.csv").read_text() == "ID\n2\n"
    assert "bad,1" in (folder / "out/donkey-sales.rejects.csv").read_text()
    assert "bad,2" in (folder / "out/donkey-sales-2.rejects.csv").read_text()


def test_an_output_with_no_name_takes_the_inputs(launch, folder, inbox):
    (inbox / "may.2024.csv").write_text("ID\n1\n")
    keys = {"output.filename": None, "output.dirname": "out", "output.ext": "tsv"}
    launch(TO_FILES | keys | {"input.source_column": "FILE"})
    assert (folder / "out/may.2024.tsv").read_text() == "ID\tFILE\n1\tmay.2024.csv\n"


def test_hidden_temporary_and_unfinished_files_are_left_alone(launch, inbox):
    left = [".a.csv", "b.csv.part", "c.tmp", "~$d.xlsx", "growing.csv", "open.csv"]
    for name in [*left, "ready.csv"]:
        (inbox / name).write_text("ID\n1\n")
    done = threading.Event()

    def grow():
        while not done.wait(0.02):
            with (inbox / "growing.csv").open("a") as file:
                file.write("2\n")

    grower = threading.Thread(target=grow)
    grower.start()
    try:
        with (inbox / "open.csv").open("a"):
            launch({**TO_FILES, "watch.settle": 1})
    finally:
        done.set()
        grower.join()
    assert names(inbox / "completed") == ["ready.csv"]
    assert all((inbox / name).exists() for name in left)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"output.tabel": "x"}, "unknown key"),
        ({"watch.dirname": "absent"}, "there is no folder absent"),
        ({"input.filename": "a.csv"}, "watch.pattern"),
        ({"output.mode": "replace"}, "2 files wait"),
        ({"output.db.url": "sqlite:///inbox/shop.db"}, "in the watched folder"),
        ({"watch.completed": "inbox"}, "a folder of its own"),
    ],
)
def test_a_wrong_job_stops_at_the_start(launch, inbox, keys, said):
    for name in ("a.csv", "b.csv"):
        (inbox / name).write_text("ID\n1\n")
    with pytest.raises(ConfigError, match=said):
        launch(TO_TABLE | keys)
    assert names(inbox) == ["a.csv", "b.csv"]


def test_a_database_that_is_down_leaves_the_files_waiting(launch, inbox, postgresql):
    for name in ("a.csv", "b.csv"):
        (inbox / name).write_text("ID\n1\n")
    keys = {**TO_TABLE, "output.db.url": postgresql.url}
    postgresql.server.stop()
    try:
        with pytest.raises(PassingError):
            launch(keys)
    finally:
        postgresql.server.start()
    assert names(inbox) == ["a.csv", "b.csv"]
    assert launch(keys).written == 2


def test_a_full_disk_leaves_the_files_waiting(donkey, folder, inbox):
    (inbox / "a.csv").write_text("ID\n1\n")
    done = donkey("run", job_file(folder, {**TO_FILES, "output.filename": "/dev/full"}))
    assert (done.returncode, names(inbox)) == (1, ["a.csv"])
    assert "No space left" in done.stderr


def test_a_dry_run_moves_nothing(launch, folder, inbox):
    (inbox / "a.csv").write_text("ID\n1\n")
    assert launch(TO_FILES, dry_run=True).written == 1
    assert (os.listdir(folder), os.listdir(inbox)) == (["inbox"], ["a.csv"])


@pytest.mark.parametrize(
    ("step", "keys", "ends_in"),
    [
        ("claim", {}, "completed"),
        ("load", {}, "completed"),
        ("commit", {}, "errors"),
        ("commit", {"output.mode": "upsert", "output.keys": "ID"}, "completed"),
        ("move", {}, "completed"),
    ],
)
def test_a_kill_at_any_step_loads_each_row_once(donkey, folder, inbox, step, keys, ends_in):
    (folder / "crashing.py").write_text(CRASHING)
    (inbox / "a.csv").write_text("ID\n1\n2\n3\n")
    job = job_file(folder, TO_TABLE | keys | {"garglers": "c", "c.gargler": "crashing:Crash"})
    assert donkey("run", job, env={"DIE_AT": step}).returncode == -9
    again = donkey("run", job)
    assert again.returncode == (ends_in == "errors"), again.stderr
    assert sorted(loaded(folder)) == ["1", "2", "3"]
    assert names(inbox / ends_in)[0] == "a.csv"
    assert names(inbox / "working") == []
    if ends_in == "errors":
        assert "in doubt" in (inbox / "errors/a.csv.error.txt").read_text()


def test_a_kill_after_a_file_was_committed_gives_no_second_file(donkey, folder, inbox):
    (folder / "crashing.py").write_text(CRASHING)
    (inbox / "a.csv").write_text("ID\n" + "1\n" * 50_000)
    job = job_file(folder, TO_FILES | {"garglers": "c", "c.gargler": "crashing:Crash"})
    assert donkey("run", job, env={"DIE_AT": "commit"}).returncode == -9
    assert donkey("run", job).returncode == 0
    assert names(folder / "out") == ["load-a.csv"]


def test_a_poller_holds_the_lock_until_sigterm_ends_it_cleanly(donkey, folder, inbox):
    job = job_file(folder, {**TO_TABLE, "watch.interval": 0.05})

    def drop(name, text):
        (inbox / ".arriving").write_text(text)
        (inbox / ".arriving").rename(inbox / name)

    with started("run", job) as first:
        drop("bad.csv", "ID\n1,2\n")
        wait_until((inbox / "errors/bad.csv").exists)
        second = donkey("run", job)
        assert second.returncode == 1
        assert f"the folder inbox is in use by process {first.pid}" in second.stderr
        drop("good.csv", "ID\n1\n")
        wait_until((inbox / "completed/good.csv").exists)
        first.send_signal(signal.SIGTERM)
        assert first.wait(60) == 0
        assert f"{time.strftime('%Y')}-" in first.stderr.readline()
    assert loaded(folder) == ["1"]


def test_a_wirer_chooses_its_own_links(launch, folder, inbox):
    (inbox / "a.csv").write_text("ID\n1\n")
    launch(TO_FILES, dna=Dna(wire(Retry, attempts=2), wire(Watcher, "watch")))
    assert names(folder / "out") == ["load-a.csv"]
    assert not (inbox / ".donkey.lock").exists()
