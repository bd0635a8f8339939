"""Copying between test databases, over a connection or through a script and the target's client."""

from contextlib import ExitStack, closing

import pytest

import donkey
from donkey.sql.address import Db
from donkey.sql.connection import connect
from donkey.sql.structure.reflection import reflect_structure
from tests.support.servers import SqliteDatabase

KINDS = ("sqlite", "postgresql", "mariadb", "mysql")


@pytest.fixture
def new_database(request, folder):
    """Makes a further empty database of a kind."""
    with ExitStack() as made:

        def new_database(kind):
            if kind == "sqlite":
                (path := folder / f"{len(list(folder.glob('*.db')))}.db").touch()
                return SqliteDatabase(path)
            return made.enter_context(request.getfixturevalue(f"{kind}_server").database())

        yield new_database


def migrate(source, target, way="connection", **options):
    """`source` is a place, and `target` a test database. Returns the Report."""
    if way == "connection":
        return donkey.copy(source, target.url, **options)
    report = donkey.copy(source, "script.sql", dialect=target.kind, **options)
    with open("script.sql", "rb") as script:
        target.client(script.read())
    return report


def structure_of(database):
    with closing(connect(Db(url=database.url).address("input"))) as connection:
        return reflect_structure(connection, None)


def keys_of(database):
    """Each table's keys and indexes, in a form that is the same in all databases."""
    found = {}
    for name, table in structure_of(database).items():
        references = {tuple(key.columns) for key in table.foreign_keys}
        indexes = {(tuple(index.columns), index.unique) for index in table.indexes}
        found[name] = {
            "primary": list(table.primary_key),
            "required": {c.name for c in table.columns.values() if not c.nullable}
            | set(table.primary_key),
            # MySQL indexes each foreign key unasked.
            "indexes": indexes - {(columns, False) for columns in references},
            "references": {(str(key), key.on_delete) for key in table.foreign_keys},
        }
    return found
