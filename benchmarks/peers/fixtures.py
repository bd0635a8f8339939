"""A test suite in which every test loads a folder of CSV files, and rolls back when it ends."""

import csv
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Session

TESTS = 50


def with_donkey(folder: str, url: str) -> None:
    import donkey

    _run_tests(sa.create_engine(url), lambda session: donkey.copy(folder, session))


def with_orm(folder: str, url: str) -> None:
    engine, models = sa.create_engine(url), automap_base()
    models.prepare(autoload_with=engine)

    def load(session: Session) -> None:
        for path in sorted(Path(folder).iterdir()):
            with path.open(newline="") as file:
                session.add_all(
                    models.classes[path.stem](
                        id=int(row["ID"]),
                        name=row["NAME"],
                        email=row["EMAIL"],
                        city=row["CITY"],
                        hired=date.fromisoformat(row["HIRED"]),
                        salary=Decimal(row["SALARY"]),
                        department=int(row["DEPARTMENT"]),
                        note=row["NOTE"] or None,
                    )
                    for row in csv.DictReader(file)
                )
        session.flush()

    _run_tests(engine, load)


def _run_tests(engine: sa.Engine, load: Callable[[Session], object]) -> None:
    """The last test commits, so that its rows can be checked."""
    for number in range(1, TESTS + 1):
        with Session(engine) as session:
            load(session)
            if number == TESTS:
                session.commit()
