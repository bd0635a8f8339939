"""Fixtures that give a test an empty database. See servers.Database for what one offers.

`database` runs the test on all three; `sqlite`, `postgresql` and `mariadb` on one. Each test
process starts its own servers, when they are first needed.
"""

import pytest

from tests.support.servers import (
    MariadbServer,
    NotInstalled,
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


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def database(request):
    return request.getfixturevalue(request.param)
