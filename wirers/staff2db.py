from pathlib import Path

import sqlalchemy
from dependency_injector import providers

from donkey import Wirer, wire


def database_file(filename: Path):
    filename.parent.mkdir(exist_ok=True)
    return filename


def open_engine(path):
    """An application's own Engine. As a Resource, it is disposed of when the launch ends."""
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(path)))
    yield engine
    engine.dispose()


class StaffToDbWirer(Wirer):
    """A test lends its transaction: `launch(StaffToDbSpecification, output_db=connection)`."""

    output_db = providers.Resource(open_engine, wire(database_file, "company"))
