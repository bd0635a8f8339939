"""Jobs on the caller's Engine, Connection or Session."""

from pathlib import Path

import pytest
import sqlalchemy as sa
from sqlalchemy import orm

import donkey
from donkey.core.errors import ConfigError, DataError, DonkeyError

KINDS = ["memory", "sqlite", "psycopg", "psycopg2", "pg8000", "mariadb", "mysql"]
STATE = {
    "sqlite": "select foreign_keys, (select count(*) from sqlite_temp_master)"
    " from pragma_foreign_keys",
    "postgresql": "select current_setting('intervalstyle'), current_setting('datestyle'),"
    " current_setting('transaction_read_only'),"
    " (select count(*) from pg_class where relnamespace = pg_my_temp_schema())",
    "mysql": "select @@sql_mode, @@autocommit, @@net_write_timeout, @@time_zone",
}
EXPORT = {"input.table": "t", "output.filename": "out.csv"}


class Base(orm.DeclarativeBase):
    pass


class Row(Base):
    __tablename__ = "t"
    id = orm.mapped_column(sa.Integer, primary_key=True, autoincrement=False)
    v = orm.mapped_column(sa.String(20))


def url_of(request, kind):
    if kind == "memory":
        return "sqlite://"
    if kind in ("sqlite", "mariadb", "mysql"):
        return request.getfixturevalue(kind).url.replace("mysql:", "mysql+pymysql:")
    pytest.importorskip(kind)
    url = request.getfixturevalue("postgresql").url.replace("://", f"+{kind}://")
    return url.replace("?host=", "?unix_sock=") + "/.s.PGSQL.5432" if kind == "pg8000" else url


@pytest.fixture(params=KINDS)
def engine(request):
    engine = sa.create_engine(url_of(request, request.param))
    Base.metadata.create_all(engine)
    yield engine
    engine.dispose()


def loading(text, **keys):
    Path("in.csv").write_text("id,v\n" + text)
    return {"input.filename": "in.csv", "output.table": "t"} | {
        f"output.{name}": value for name, value in keys.items()
    }


def ids(connection):
    return connection.scalars(sa.text("select id from t order by id")).all()


def stored_ids(engine):
    with engine.connect() as connection:
        return ids(connection)


def state(connection):
    return connection.exec_driver_sql(STATE[connection.dialect.name]).all()


def test_an_engine_is_committed_and_gets_its_connection_back_unchanged(launch, engine):
    with engine.connect() as connection:
        before = state(connection)
    launch(loading("1,a\n"), output_db=engine)
    launch(loading("1,b\n2,c\n", mode="upsert", keys="id"), output_db=engine)
    with pytest.raises(DataError, match="line 3"):
        launch(loading("3,a\n1,a\n"), output_db=engine)
    more = {"input.sql": "select id + 10 as id, v from t", "output.table": "t"}
    launch(more, input_db=engine, output_db=engine)
    with engine.connect() as connection:
        assert (ids(connection), state(connection)) == ([1, 2, 11, 12], before)


def test_a_load_is_the_callers_to_roll_back_or_commit(launch, engine):
    with engine.connect() as connection:
        launch(loading("1,a\n"), output_db=connection)
        assert ids(connection) == [1]
        connection.rollback()
        assert ids(connection) == []
        launch(loading("2,a\n"), output_db=connection)
        connection.commit()
    assert stored_ids(engine) == [2]


def test_only_the_jobs_own_work_is_taken_back(launch, engine):
    with engine.connect() as connection:
        before = state(connection)
        connection.exec_driver_sql("insert into t values (1, 'mine')")
        with pytest.raises(DataError, match="line 3"):
            launch(loading("2,a\n1,a\n"), output_db=connection)
        with pytest.raises(DonkeyError, match="nowhere"):
            launch(
                {"input.sql": "select nowhere from t", "output.filename": "-"}, input_db=connection
            )
        launch(loading("3,a\n"), output_db=connection, dry_run=True)
        launch(loading("1,new\n4,a\n", mode="upsert", keys="id"), output_db=connection)
        launch(EXPORT | {"input.max_rows": 1}, input_db=connection)
        assert (ids(connection), state(connection)) == ([1, 4], before)
    assert stored_ids(engine) == []


def test_one_connection_may_be_the_input_and_the_output(launch, engine):
    count = 3000
    with engine.connect() as connection:
        launch(loading("".join(f"{n},a\n" for n in range(count))), output_db=connection)
        more = {"input.sql": f"select id + {count} as id, v from t", "output.table": "t"}
        launch(more, input_db=connection, output_db=connection)
        assert ids(connection) == list(range(2 * count))
    assert stored_ids(engine) == []


def test_a_session_is_flushed_and_not_committed(launch, engine):
    with orm.Session(engine, autoflush=False) as session:
        session.add(Row(id=1, v="pending"))
        launch(EXPORT, input_db=session)
        assert Path("out.csv").read_text() == "id,v\n1,pending\n"
        launch(loading("2,loaded\n"), output_db=session)
        assert session.get(Row, 2).v == "loaded"
    assert stored_ids(engine) == []


def test_on_an_autocommit_connection_a_job_is_still_all_or_nothing(launch, engine):
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        before = state(connection)
        launch(loading("1,a\n"), output_db=connection)
        with pytest.raises(DataError):
            launch(loading("2,a\n1,a\n"), output_db=connection)
        launch(EXPORT, input_db=connection)
        connection.exec_driver_sql("insert into t values (3, 'mine')")
        assert state(connection) == before
    assert stored_ids(engine) == [1, 3]


def test_reading_leaves_no_transaction_open(launch, engine):
    with engine.connect() as connection:
        launch(EXPORT, input_db=connection)
        assert not connection.in_transaction()


def test_a_new_table_never_commits_the_callers_rows(launch, engine):
    with engine.connect() as connection:
        connection.exec_driver_sql("insert into t values (1, 'mine')")
        if engine.name == "mysql":
            with pytest.raises(ConfigError, match="would commit your transaction"):
                launch(loading("1,a\n", table="u"), output_db=connection)
        else:
            assert launch(loading("1,a\n", table="u"), output_db=connection).written == 1
    assert (stored_ids(engine), sa.inspect(engine).get_table_names()) == ([], ["t"])


def test_statements_run_on_the_callers_connection(launch, engine):
    template = "insert into t values (@id@, '@v@'); update t set v = '5%' where id = @id@"
    keys = {"input.filename": "in.csv", "input.type.id": "long", "output.template": template}
    loading("1,a\n1,b\n2,c\n")
    with engine.connect() as connection:
        assert launch(keys | {"rejects.max": 1}, output_db=connection).rejected == 1
        assert connection.scalars(sa.select(Row.v)).all() == ["5%", "5%"]


def test_an_incremental_load_sees_the_callers_rows(launch, engine, sqlite):
    source = sa.create_engine("sqlite://", poolclass=sa.StaticPool)
    Base.metadata.create_all(source)
    launch(loading("1,a\n2,b\n"), output_db=source)
    keys = {"input.table": "t", "output.table": "t", "incremental.column": "id"}
    with engine.connect() as connection:
        connection.exec_driver_sql("insert into t values (1, 'mine')")
        assert launch(keys, input_db=source, output_db=connection).written == 1


def test_a_url_object_is_a_database_and_a_number_is_not(launch, sqlite):
    assert launch(loading("1,a\n"), output_db=sa.make_url(sqlite.url)).written == 1
    with pytest.raises(ConfigError, match="output_db"):
        launch(loading("1,a\n"), output_db=5)


@pytest.mark.parametrize("pool", [sa.SingletonThreadPool, sa.StaticPool])
def test_an_engine_with_one_connection_spares_the_callers_pending_work(launch, pool):
    engine = sa.create_engine("sqlite://", poolclass=pool)
    Base.metadata.create_all(engine)
    with orm.Session(engine) as session:
        session.add(Row(id=7))
        session.flush()
        for job in (
            lambda: launch(loading("1,a\n"), output_db=engine),
            lambda: launch(EXPORT, input_db=engine),
            lambda: launch(
                {"input.table": "t", "output.table": "u"}, input_db=session, output_db=engine
            ),
            lambda: donkey.copy("in.csv", engine, table="u"),
            lambda: donkey.read(engine, table="t"),
        ):
            with pytest.raises(ConfigError, match="work that is not committed"):
                job()
            assert ids(session) == [7]
        session.rollback()
        assert ids(session) == []
        launch(loading("1,a\n"), output_db=engine)
        donkey.copy(engine, engine, table="t", set={"table.t.output.table": "u"})
        assert donkey.read(engine, table="u").rows() == [(1, "a")]
