"""A URL means what it means in SQLAlchemy, and a pooler's connections are left as they were."""

import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from donkey.core.errors import ConfigError, DataError
from tests.support.loading import loading, reading, rows


def test_a_read_only_sqlite_url_is_read_and_never_written(launch, sqlite):
    sqlite.execute("create table t (id)", "insert into t values (1)")
    sqlite.url = f"sqlite:///file:{sqlite.path}?mode=ro&uri=true"
    assert launch(reading(sqlite, "select * from t")).read == 1
    with pytest.raises(ConfigError, match="readonly"):
        launch(loading(sqlite, "id\n2\n"))
    assert rows(sqlite) == [(1,)]


@pytest.mark.parametrize(
    "form", ["file:{}?mode=ro&uri=true", "file:{}?mode=rw&uri=1", "{}?mode=ro"]
)
def test_a_sqlite_url_that_may_not_make_its_file_makes_none(launch, sqlite, form):
    sqlite.url = "sqlite:///" + form.format(sqlite.path)
    with pytest.raises(ConfigError):
        launch(loading(sqlite, "id\n1\n"))
    assert list(sqlite.path.parent.iterdir()) == []


def test_a_sqlite_uri_makes_its_file(launch, sqlite):
    sqlite.url = f"sqlite:///file:{sqlite.path}?mode=rwc&uri=true"
    launch(loading(sqlite, "id\n1\n"))
    assert (rows(sqlite), list(sqlite.path.parent.iterdir())) == ([("1",)], [sqlite.path])


@pytest.mark.parametrize("name", ["100%25 é", "what?#"])
@pytest.mark.parametrize("path", ["shop.db", "file:shop.db?uri=true"])
def test_a_job_files_folder_is_no_part_of_the_urls_syntax(donkey, folder, name, path):
    (folder / name).mkdir()
    (folder / name / "in.csv").write_text("id\n1\n")
    job = f"input.filename=in.csv\noutput.db.url=sqlite:///{path}\noutput.table=t\n"
    (folder / name / "job.properties").write_text(job)
    donkey("run", f"{name}/job.properties")
    assert list(folder.rglob("*.db")) == [folder / name / "shop.db"]


@pytest.mark.parametrize("hosts", ["{up}&host={down}", "{down}&host={up}"])
def test_each_of_several_hosts_is_tried(launch, postgresql, folder, hosts):
    up = postgresql.server.folder
    postgresql.url = postgresql.url.replace(str(up), hosts.format(up=up, down=folder))
    assert launch(reading(postgresql, "select 1 v")).read == 1


@pytest.mark.parametrize(
    ("kind", "scheme", "module"),
    [
        ("postgresql", "postgres", "psycopg"),
        ("postgresql", "postgresql+psycopg2", "psycopg2"),
        ("mysql", "mariadb", "pymysql"),
        ("mariadb", "mariadb+pymysql", "pymysql"),
        ("mariadb", "mysql+mysqldb", "MySQLdb"),
    ],
)
def test_a_scheme_picks_its_driver(launch, request, kind, scheme, module):
    pytest.importorskip(module)
    database = request.getfixturevalue(kind)
    database.execute("create table t (id integer primary key, n decimal(5,2), v text)")
    database.url = f"{scheme}://{database.url.partition('://')[2]}"
    text = "id,n,v\n1,1.50,5%😀\n2,,\n"
    assert launch(loading(database, text + "1,0,again\n", rejects__max=1)).rejected == 1
    launch(loading(database, text, mode="upsert", keys="id"))
    launch(reading(database, "select * from t where 'a' like 'a%' order by id"))
    assert Path("out.csv").read_text() == text
    with pytest.raises(ConfigError, match="nowhere"):
        launch(reading(database, "select nowhere from t"))


def test_a_password_may_hold_an_at_sign(launch, postgresql):
    postgresql.execute("create user at_sign password 'p@s:s'")
    postgresql.url = postgresql.url_for("at_sign:p@s:s")
    assert launch(reading(postgresql, "select 1 v")).read == 1


def test_an_unknown_option_is_named(launch, mariadb):
    mariadb.url += "&sslmode=require"
    with pytest.raises(ConfigError, match="sslmode"):
        launch(reading(mariadb, "select 1 v"))


def test_a_job_with_no_database_does_not_import_sqlalchemy(folder):
    Path("in.csv").write_text("id\n1\n")
    Path("job.properties").write_text("input.filename=in.csv\noutput.filename=out.csv\n")
    command = [sys.executable, "-X", "importtime", "-m", "donkey", "run", "job.properties"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "polars" in imports
    assert "sqlalchemy" not in imports


LEFT_BEHIND = """
select name from pg_settings where source = 'session' and name <> 'application_name'
  and setting is distinct from reset_val
union all select name from pg_prepared_statements
union all select relname from pg_class where relnamespace = pg_my_temp_schema()"""


def test_nothing_outlives_a_transaction_behind_a_pooler(launch, pooled):
    psycopg = pytest.importorskip("psycopg")
    pooled.execute("create table t (id integer primary key, v numeric(10,2))")
    many = "id,v\n" + "".join(f"{n},1.23\n" for n in range(20))
    update = {"output.template": "update t set v = @v@ where id = @id@"}
    for _ in range(2):
        launch(loading(pooled, many, mode="upsert", keys="id"))
        launch({k: v for k, v in loading(pooled, many).items() if k != "output.table"} | update)
        launch(reading(pooled, "select * from t"))
        with suppress(DataError):
            launch(loading(pooled, many, rejects__max=10))
    pooled.execute("alter table t alter v type numeric(10,4)")
    launch(loading(pooled, "id,v\n1,1.2345\n", mode="upsert", keys="id"))
    assert str(rows(pooled)[1][1]) == "1.2345"
    with ExitStack() as clients:
        for _ in range(3):  # Each holds one of the pool's connections.
            client = clients.enter_context(psycopg.connect(pooled.url))
            assert client.execute(LEFT_BEHIND).fetchall() == []
