"""A SQLite file that the job itself makes."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from threading import Event

import pytest

from donkey.core.errors import PassingError
from tests.support.loading import MANY, InMidStream, loading, rows
from tests.support.servers import SqliteDatabase


def test_runs_that_make_one_sqlite_file_take_turns(launch, sqlite):
    keys = loading(sqlite, "id\n1\n", "other.csv", table="u")
    keys["output.db.url"] += "?timeout=60"
    with ThreadPoolExecutor() as threads:
        others = []

        def start_the_other():
            others.append(threads.submit(launch, keys))
            assert not wait(others, timeout=0.5).done

        launch(loading(sqlite, MANY), gargler=InMidStream(start_the_other, at=1))
        assert others[0].result().written == 1
    assert (sqlite.tables(), list(sqlite.path.parent.iterdir())) == (["t", "u"], [sqlite.path])


def test_a_sqlite_file_that_is_made_meanwhile_is_not_replaced(launch, sqlite):
    making = InMidStream(lambda: sqlite.execute("create table theirs (id)"), at=1)
    with pytest.raises(PassingError, match="made it meanwhile"):
        launch(loading(sqlite, MANY), gargler=making)
    assert (sqlite.tables(), list(sqlite.path.parent.iterdir())) == (["theirs"], [sqlite.path])


def test_a_run_that_waited_for_a_failed_one_keeps_the_next_waiting(launch, folder):
    database = SqliteDatabase(folder / "new" / "shop.db")
    database.url += "?timeout=60"
    first, second, third = (loading(database, "id\n1\n", table=name) for name in "stu")
    loads, may_end, runs = Event(), Event(), []

    def pause():
        loads.set()
        may_end.wait(60)

    def start(keys, **slots):
        runs.append(threads.submit(launch, keys, **slots))
        assert not wait(runs, timeout=0.5).done

    def start_the_second_and_fail():
        start(second, gargler=InMidStream(pause, at=1))
        raise PassingError("on purpose")

    with ThreadPoolExecutor() as threads:
        try:
            with pytest.raises(PassingError, match="on purpose"):
                launch(first, gargler=InMidStream(start_the_second_and_fail, at=1))
            assert loads.wait(20)
            start(third)
        finally:
            may_end.set()
    assert [run.result().written for run in runs] == [1, 1]
    assert database.tables() == ["t", "u"]
    assert list(database.path.parent.iterdir()) == [database.path]


def test_looking_into_the_file_does_not_fail_the_load(launch, sqlite):
    lookers = []

    def look():
        lookers.append(sqlite.connect())
        assert lookers[0].execute("select * from sqlite_master").fetchall() == []

    launch(loading(sqlite, MANY), gargler=InMidStream(look, at=1))
    with closing(lookers[0]) as looker:
        assert looker.execute("select count(*) from t").fetchall() == [(60_000,)]
    assert list(sqlite.path.parent.iterdir()) == [sqlite.path]


@pytest.mark.parametrize(("mode", "ending"), [("wal", "-wal"), ("delete", "-journal")])
def test_the_journal_of_a_deleted_database_is_not_played(launch, sqlite, folder, mode, ending):
    with closing(SqliteDatabase(folder / "old.db").connect()) as old:
        old.executescript(
            f"pragma journal_mode = {mode}; pragma cache_size = 1; create table old (a);"
            "insert into old values (randomblob(200000)); begin; create table more (a);"
            "update old set a = randomblob(300000)"
        )
        shutil.copy(folder / f"old.db{ending}", f"{sqlite.path}{ending}")
    launch(loading(sqlite, "id\n1\n"))
    assert (sqlite.tables(), rows(sqlite)) == (["t"], [("1",)])


def test_a_link_to_a_missing_file_stays_a_link(launch, sqlite, folder):
    link = SqliteDatabase(folder / "link.db")
    link.path.symlink_to(sqlite.path)
    launch(loading(link, "id\n1\n"))
    assert (link.path.is_symlink(), rows(sqlite)) == (True, [("1",)])
