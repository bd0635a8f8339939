"""Wrong logins, lost connections, locks and kills; and what only one database can get wrong."""

import contextlib
import gc
import signal
import subprocess
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path

import pytest
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.pg8000 import PGDialect_pg8000

from donkey import wire
from donkey.core.commit import Commit, Turn
from donkey.core.errors import CommitError, ConfigError, DataError, DonkeyError, PassingError
from donkey.core.roles import Step
from donkey.sql.address import Db
from tests.support.loading import MANY, InMidStream, loading, reading, rows
from tests.support.writing import new_user

OLD = ("create table t (id integer primary key, pad text)", "insert into t values (-1, 'old')")


@pytest.fixture(params=["postgresql", "mariadb", "mysql"])
def server(request):
    return request.getfixturevalue(request.param)


def add_user(database, name, password):
    if database.kind == "mysql":
        database.execute(f"create user {name}@localhost identified by '{password}'")
        return f"{name}@localhost"
    database.execute(f"create user {name} password '{password}'")
    return name


def cut_connections(database):
    if database.kind == "postgresql":
        others = "pg_stat_activity where application_name = 'donkey'"
        database.query(f"select pg_terminate_backend(pid, 5000) from {others}")
        return
    others = "information_schema.processlist where db = database() and id <> connection_id()"
    for (number,) in database.query(f"select id from {others}"):
        with contextlib.suppress(Exception):  # It may have just ended by itself.
            database.execute(f"kill {number}")


def test_a_wrong_password_is_one_line_without_it(launch, server):
    # To a user that does not exist, MySQL gives one of several answers at random.
    user = f"clerk_of_{server.name}"
    secret = "password" if server.kind == "postgresql" else "identified by"
    server.execute(f"create user {user}{'@localhost' * (server.kind == 'mysql')} {secret} 'x'")
    server.url = server.url_for(f"{user}:hunter2")
    with pytest.raises(ConfigError, match=r"(?i)password") as failure:
        launch(loading(server, "id\n1\n"))
    assert "\n" not in failure.value.args[0]
    assert "hunter2" not in "".join(traceback.format_exception(failure.value.with_traceback(None)))


def test_a_wrong_database_is_the_jobs_fault(launch, server):
    server.url = server.url.replace(server.name, "nowhere")
    with pytest.raises(ConfigError, match="nowhere"):
        launch(reading(server, "select 1"))


def test_a_server_that_is_down_may_come_back(launch, server, folder):
    server.url = server.url.replace(str(server.server.folder), str(folder))
    with pytest.raises(PassingError) as failure:
        launch(reading(server, "select 1"))
    assert "\n" not in failure.value.args[0]


def test_a_user_who_may_only_insert_can_append(launch, server):
    server.execute("create table t (id serial primary key, pad text)")
    server.execute(f"grant insert on t to {add_user(server, 'clerk', 'p@ss/é')}")
    keys = loading(server, "id\n1\n2\n", output__db__user="clerk", output__db__password="p@ss/é")
    launch(keys)
    assert rows(server, "id") == [(1,), (2,)]


def test_a_dropped_connection_leaves_the_table_as_it_was(launch, server):
    server.execute(*OLD)
    cut = InMidStream(lambda: cut_connections(server))
    with pytest.raises(PassingError):
        launch(loading(server, MANY, mode="replace", rejects__max="100%"), gargler=cut)
    assert rows(server) == [(-1, "old")]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_result_that_is_cut_off_is_no_success(launch, server):
    launch(loading(server, MANY))
    cut = InMidStream(lambda: cut_connections(server))
    twice = "select * from t union all select * from t union all select * from t"
    with pytest.raises(PassingError):
        launch(reading(server, twice), gargler=cut)
    assert not Path("out.csv").exists()
    gc.collect()  # PyMySQL's finalizers raise once their connection is lost.


def test_a_job_that_fails_does_not_wait_for_its_query(launch, server):
    def fail():
        raise PassingError("on purpose")

    launch(loading(server, MANY))
    with pytest.raises(PassingError, match="on purpose"):
        launch(reading(server, "select a.* from t a, t b"), gargler=InMidStream(fail, at=1))


def test_a_commit_whose_outcome_is_unknown_says_so(launch, server):
    class Cut:
        """Enlisted after the transaction, so that it is prepared last of all."""

        def prepare(self):
            cut_connections(server)

    @dataclass
    class Enlister:
        commit: Commit

        def bind(self, schema):
            return Step(schema, lambda batch: self.commit.enlist(Turn.CACHE, "cut", Cut()) or batch)

    with pytest.raises(CommitError, match="may have gone through"):
        launch(loading(server, "id\n1\n"), gargler=wire(Enlister))


def kill_in_mid_load(keys):
    lines = {**keys, "input.filename": "-"}
    Path("job.properties").write_text("".join(f"{k}={v}\n" for k, v in lines.items()))
    command = [sys.executable, "-m", "donkey", "run", "job.properties"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as job:
        # Far more than the job holds in memory, so that most has been loaded when this returns.
        job.stdin.write(b"id,pad\n")
        for start in range(0, 40_000, 1000):
            job.stdin.write(b"".join(b"%d,%s\n" % (start + n, b"x" * 1000) for n in range(1000)))
        job.kill()
    assert job.returncode == -signal.SIGKILL


def test_kill_9_leaves_no_new_sqlite_file_and_the_next_run_tidies_up(launch, sqlite):
    kill_in_mid_load(loading(sqlite, ""))
    assert not sqlite.path.exists()
    launch(loading(sqlite, "id\n1\n"))
    assert (rows(sqlite), list(sqlite.path.parent.iterdir())) == ([("1",)], [sqlite.path])


def test_kill_9_in_mid_load_leaves_the_table_as_it_was(launch, database):
    database.execute(*OLD)
    kill_in_mid_load(loading(database, "", mode="replace"))
    assert rows(database) == [(-1, "old")]
    assert launch(loading(database, "id\n1\n", mode="replace")).written == 1


def test_a_lock_that_is_held_too_long_may_pass(launch, database):
    database.execute(*OLD)
    waits = {"postgresql": "set lock_timeout = 20", "mysql": "set innodb_lock_wait_timeout = 1"}
    keys = loading(database, "id\n1\n", mode="replace", before=waits.get(database.kind, ""))
    keys["output.db.url"] += "?timeout=0.02" if database.kind == "sqlite" else ""
    with contextlib.closing(database.connect()) as other:
        other.cursor().execute("begin")
        other.cursor().execute("update t set pad = 'held'")
        with pytest.raises(PassingError):
            launch(keys)


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_failed_or_dry_run_leaves_no_sqlite_file(launch, sqlite, folder, dry_run):
    sqlite.url = "sqlite:///new/new.db"
    with pytest.raises(DataError):
        launch(loading(sqlite, "id\n1\n1\n", keys="id"), dry_run=dry_run)
    assert [path.name for path in folder.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("declared", ["serial", "integer generated always as identity"])
@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_the_applications_next_insert_works(launch, postgresql, declared, mode):
    postgresql.execute(f"create table t (id {declared} primary key, pad text)")
    launch(loading(postgresql, "id\n1\n2\n", mode=mode, keys="id"))
    assert postgresql.query("insert into t (pad) values ('') returning id") == [(3,)]


def test_names_that_postgresql_would_cut_are_refused(launch, postgresql):
    with pytest.raises(ConfigError, match="63 bytes"):
        launch(loading(postgresql, f"{'a' * 63}1,{'a' * 63}2\n1,2\n"))


def test_a_view_can_be_loaded(launch, postgresql):
    postgresql.execute("create table u (id integer)", "create view t as select * from u")
    launch(loading(postgresql, "id\n1\n"))
    assert rows(postgresql, table="u") == [(1,)]


def test_what_mysql_cannot_undo_is_refused(launch, mariadb):
    with pytest.raises(ConfigError, match="truncate would end the transaction"):
        launch(loading(mariadb, "id\n1\n", before="truncate t"))
    mariadb.execute("create table t (id integer) engine = MyISAM")
    with pytest.raises(ConfigError, match="MyISAM"):
        launch(loading(mariadb, "id\n1\n"))


def test_a_statement_cannot_have_mysql_fetch_a_file(launch, mariadb):
    mariadb.execute("create table t (id text)")
    with pytest.raises(DonkeyError, match="local_infile"):
        launch(loading(mariadb, "id\n1\n", after="load data local infile 'in.csv' into table t"))
    assert rows(mariadb) == []


def test_a_server_without_load_data_is_loaded_by_inserts(launch, mariadb):
    mariadb.execute("set global local_infile = 0")
    try:
        launch(loading(mariadb, "id\n1\n2\n"))
    finally:
        mariadb.execute("set global local_infile = 1")
    assert rows(mariadb) == [("1",), ("2",)]


class OtherDialect(PGDialect_pg8000):
    """A driver for which Donkey has no bulk path."""

    supports_statement_cache = True


@pytest.mark.parametrize("driver", ["pg8000", "other"])
def test_any_other_driver_works_through_sqlalchemy(launch, postgresql, driver):
    registry.register("postgresql.other", __name__, "OtherDialect")
    socket = postgresql.server.folder / ".s.PGSQL.5432"
    postgresql.url = f"postgresql+{driver}://postgres@/{postgresql.name}?unix_sock={socket}"
    types = {"input__type__id": "long", "input__type__n": "decimal(5,2)", "keys": "id"}
    report = launch(loading(postgresql, "id,n,5%\n1,1,a\n1,2,b\n2,2,\n", rejects__max=1, **types))
    assert (report.written, report.rejected) == (2, 1)
    text = "id,n,CHANGE\n1,,delete\n2,2.5,update\n3,3,insert\n"
    launch(loading(postgresql, text, mode="changes", keys="id"))
    with pytest.raises(DataError, match="column n"):
        launch(loading(postgresql, "id,n\n4,1.005\n"))
    launch(reading(postgresql, "select * from t where 'a' like 'a%' order by id"))
    assert Path("out.csv").read_text() == "id,n,5%\n2,2.50,\n3,3.00,\n"


def test_a_diff_needs_no_temporary_table_of_any_other_driver(launch, postgresql):
    registry.register("postgresql.other", __name__, "OtherDialect")
    socket = postgresql.server.folder / ".s.PGSQL.5432"
    postgresql.execute(
        "create table t (k inet primary key)",
        "insert into t values ('10.0.0.1')",
        f"revoke temporary on database {postgresql.name} from public",
    )
    user = new_user(postgresql, "all on t")
    postgresql.url = f"postgresql+other://{user}:pw@/{postgresql.name}?unix_sock={socket}"
    diff = {"garglers": "diff", "diff.keys": "k", "diff.input.filename": "old.csv"}
    Path("old.csv").write_text("k\n10.0.0.1\n")
    with pytest.raises(DataError, match="would also remove the new row"):
        launch(loading(postgresql, "k\n10.0.0.1/32\n", mode="changes", keys="k") | diff)
    launch(loading(postgresql, "k\n10.0.0.2\n", mode="changes", keys="k") | diff)
    assert rows(postgresql, "host(k)") == [("10.0.0.2",)]


@pytest.mark.parametrize("password", ["se@cr/et", "se@cr?et"])
def test_a_password_is_never_taken_for_a_host(password):
    with pytest.raises(ConfigError, match="where the password ends") as refusal:
        Db(url=f"postgresql://me:{password}@localhost/shop").address("output")
    assert "cr" not in str(refusal.value)


def test_a_timeout_must_be_a_number(launch, sqlite):
    sqlite.url += "?timeout=soon"
    with pytest.raises(ConfigError, match="timeout is not a number"):
        launch(loading(sqlite, "id\n1\n"))


def test_a_statement_is_no_query(launch, sqlite):
    sqlite.execute("create table t (id)")
    with pytest.raises(ConfigError, match="must be a query"):
        launch(reading(sqlite, "-- all\ndelete from t"))
