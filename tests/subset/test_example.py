"""The fixtures that the demo `seed` writes, as an application's own tests would use them."""

import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa

import donkey

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def seeded(connection):
    donkey.copy(FIXTURES / "expected/seed", connection, mode="replace")


@pytest.fixture
def connection(tmp_path):
    path = shutil.copy(FIXTURES / "store.db", tmp_path)
    with sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql("pragma foreign_keys = on")
        yield connection


def test_the_rows_last_as_long_as_the_transaction(connection, seeded):
    emails = sa.text("select email from customer")
    assert [email.split("@")[1] for email in connection.scalars(emails)] == ["example.com"] * 2
    connection.rollback()
    assert len(connection.scalars(emails).all()) == 3
