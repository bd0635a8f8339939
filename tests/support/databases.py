"""Fixtures that give a test an empty database. See servers.Database for what one offers.

`database` runs the test on `sqlite`, `postgresql`, `mariadb` and `mysql`, which are fixtures too.
`pooled` is PostgreSQL behind pgbouncer. Each test process starts its own servers, when they are
first needed.
"""

import pytest

from tests.support.servers import (
    MariadbServer,
    MysqlServer,
    NotInstalled,
    Pgbouncer,
    PooledDatabase,
    PostgresqlServer,
    SqliteDatabase,
    program,
)


def _serve(server):
    try:
        with server:
            yield server
    except NotInstalled as missing:
        pytest.skip(str(missing))


@pytest.fixture(scope="session")
def postgresql_server():
    pytest.importorskip("psycopg", reason="pip install 'donkey-etl[postgresql]'")
    yield from _serve(PostgresqlServer())


@pytest.fixture(scope="session")
def mariadb_server():
    pytest.importorskip("pymysql", reason="pip install 'donkey-etl[mysql]'")
    yield from _serve(MariadbServer())


@pytest.fixture(scope="session")
def mysql_server():
    pytest.importorskip("pymysql", reason="pip install 'donkey-etl[mysql]'")
    yield from _serve(MysqlServer())


@pytest.fixture
def sqlite(tmp_path_factory):
    try:
        program("sqlite3", "sqlite3")
    except NotInstalled as missing:
        pytest.skip(str(missing))
    return SqliteDatabase(tmp_path_factory.mktemp("sqlite") / "test.db")


@pytest.fixture
def postgresql(postgresql_server):
    with postgresql_server.database() as database:
        yield database


@pytest.fixture
def mariadb(mariadb_server):
    with mariadb_server.database() as database:
        yield database


@pytest.fixture
def mysql(mysql_server):
    with mysql_server.database() as database:
        yield database


@pytest.fixture
def pgbouncer(postgresql_server):
    yield from _serve(Pgbouncer(postgresql_server))


@pytest.fixture
def pooled(postgresql, pgbouncer):
    return PooledDatabase(postgresql, pgbouncer)


@pytest.fixture(params=["sqlite", "postgresql", "mariadb", "mysql"])
def database(request):
    return request.getfixturevalue(request.param)
