import gc
import logging
import os
import resource
import signal
import sqlite3
import threading
import time
import weakref
from contextlib import closing

import javaproperties
import pytest

from donkey import (
    ConfigError,
    DataError,
    Dna,
    DonkeyError,
    PassingError,
    Retry,
    Specification,
    Trebuchet,
    Watcher,
    wire,
)
from donkey.files.locking import hold_lock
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
    assert caplog.messages[1].endswith(" | Nothing was written.")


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


@pytest.mark.parametrize(
    "name", ["a" * 251 + ".csv", "caf\udce9.csv", "a.csv ", "a\nb.csv", "${A}"]
)
def test_an_odd_name_is_a_file_like_any_other(launch, folder, inbox, name, caplog):
    keys = TO_FILES | {"input.source_column": "FILE"}
    (inbox / name).write_text("ID\n1\n")
    with caplog.at_level(logging.INFO):
        assert launch(keys).written == 1
    assert "\n" not in caplog.messages[0]
    (inbox / name).write_text("ID\n1,2\n")
    with pytest.raises(DataError, match="1 of 1 files"):
        launch(keys)
    assert "line 2" in next((inbox / "errors").glob("*.error.txt")).read_text()
    assert [len(names(inbox / each)) for each in ("", "completed", "errors")] == [0, 1, 2]


def test_a_relative_link_is_loaded_and_still_leads_to_its_file(launch, folder, inbox):
    (folder / "real.csv").write_text("ID\n1\n")
    (inbox / "a.csv").symlink_to("../real.csv")
    assert launch(TO_FILES).written == 1
    assert (inbox / "completed/a.csv").samefile(folder / "real.csv")


def test_the_pattern_is_a_list(launch, inbox):
    for name in ("a.csv", "b.tsv", "c.txt"):
        (inbox / name).write_text("ID\n1\n")
    launch(TO_FILES | {"watch.pattern": "*.csv, *.tsv"})
    assert names(inbox) == ["c.txt"]


LOOKUP = {"garglers": "lookup", "lookup.on": "ID", "lookup.take": "X"}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (LOOKUP | {"lookup.input.filename": "absent.csv"}, "there is no file absent.csv"),
        (LOOKUP | {"lookup.input.filename": "twice.csv"}, "twice.csv"),
        (LOOKUP | {"lookup.input.filename": "inbox/b.csv"}, "in the watched folder"),
        ({"rejects.filename": "inbox/bad.csv"}, "in the watched folder"),
        ({"output.filename": None, "output.name": "inbox/x.csv"}, "in the watched folder"),
        ({"watch.completed": "twice.csv/done"}, "twice.csv/done can't be written"),
        ({"watch.pattern": "new/*.csv"}, "in the folder itself"),
        ({"lock.filename": "twice.csv"}, "is not a lock file"),
    ],
)
def test_a_fault_that_is_no_files_leaves_all_waiting(launch, folder, inbox, keys, said):
    (folder / "twice.csv").write_text("ID,X\n1,a\n1,b\n")
    for name in ("a.csv", "b.csv"):
        (inbox / name).write_text("ID\n1\n")
    with pytest.raises(DonkeyError, match=said):
        launch(TO_FILES | keys)
    assert names(inbox) == ["a.csv", "b.csv"]
    assert not (folder / "out").exists()
    assert (folder / "twice.csv").read_text().startswith("ID,X")


def test_a_database_that_fills_the_disk_leaves_the_file_waiting(donkey, folder, inbox):
    (inbox / "a.csv").write_text("ID\n" + "123456789\n" * 50_000)
    job, limit = job_file(folder, TO_TABLE), (resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert donkey("run", job, preexec_fn=lambda: resource.setrlimit(*limit)).returncode == 1
    assert names(inbox) == ["a.csv"]
    assert donkey("run", job).returncode == 0
    assert len(loaded(folder)) == 50_000


def test_a_file_written_anew_during_a_sweep_waits_for_the_next(launch, inbox):
    class Meddling:
        def transform(self, row):
            (inbox / "b.csv").write_text("ID\n2\nhalf a li")
            return row

    for name in ("a.csv", "b.csv"):
        (inbox / name).write_text("ID\n1\n")
    assert launch(TO_FILES, gargler=Meddling()).written == 1
    assert names(inbox) == ["b.csv"]


def test_a_lock_file_of_its_own_does_not_let_a_second_watcher_in(launch, inbox):
    with (
        hold_lock(inbox / ".donkey.lock", "it"),
        pytest.raises(DonkeyError, match="in use by process"),
    ):
        launch(TO_FILES | {"lock.filename": "own.lock"})


def test_a_finished_files_parts_are_freed_without_the_garbage_collector(launch, inbox):
    alive, counts = weakref.WeakSet(), []

    class Heavy:
        def __init__(self):
            alive.add(self)

        def transform(self, row):
            counts.append(len(alive))
            return row

    for number in range(10):
        (inbox / f"{number}.csv").write_text("ID\n1\n")
    gc.disable()
    try:
        launch(TO_FILES, gargler=Heavy)
    finally:
        gc.enable()
    assert len(counts) == 10
    assert max(counts) <= 2


def test_what_a_files_parts_share_is_freed_without_the_garbage_collector(inbox):
    alive, counts = weakref.WeakSet(), []

    def share(work):
        alive.add(work.commit)
        counts.append(len(alive))

    for number in range(3):
        (inbox / f"{number}.csv").write_text("ID\n1\n")
    gc.disable()
    try:
        Trebuchet(on_start=share).launch(Specification(TO_FILES))
    finally:
        gc.enable()
    assert counts == [1, 1, 1]


@pytest.mark.parametrize("name", ["job", "job[1]", "job**"])
def test_the_job_file_is_not_taken_for_an_input(inbox, name):
    job = inbox / f"{name}.properties"
    job.write_text("watch.dirname=.\nwatch.settle=0\noutput.filename=../out/load.csv\n")
    with pytest.raises(ConfigError, match="in the watched folder"):
        Trebuchet().launch(Specification(job))


def test_the_report_has_every_target_and_each_file_keeps_its_rejects(launch, folder):
    (folder / "in").mkdir()
    keys = {"watch.dirname": "in", "watch.settle": 0, "output.filename": "out.csv"}
    keys |= {"input.type.N": "long", "rejects.max": 1}
    for names in (["a", "b"], ["a"]):
        for name in names:
            (folder / f"in/{name}.csv").write_text("N\n1\nx\n")
        report = launch(keys)
    assert (report.targets, report.rejects_file) == (["out-a-2.csv"], "donkey-a-2.rejects.csv")
    assert len(list(folder.glob("*.rejects.csv"))) == 3
