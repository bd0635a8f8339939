import pytest


def test_a_database_starts_empty_and_its_client_reaches_it(database):
    assert database.tables() == []
    database.client("create table t (a integer); insert into t values (7);")
    assert database.query("select a from t") == [(7,)]


def test_a_stopped_server_refuses_and_keeps_its_rows(postgresql):
    postgresql.execute("create table t as select 7")
    postgresql.server.stop()
    with pytest.raises(Exception, match="connection"):
        postgresql.query("select 1")
    postgresql.server.start()
    assert postgresql.query("select * from t") == [(7,)]


def test_pgbouncer_leads_to_the_database(pooled):
    import psycopg

    pooled.execute("create table t as select 7 as n")
    with psycopg.connect(pooled.url) as connection:
        assert connection.execute("select n from t").fetchall() == [(7,)]
