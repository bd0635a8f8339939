"""What a skilled user would write in Python to move rows out of a database."""

import csv

import sqlalchemy as sa

DRIVERS = {"postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql"}


def sqlalchemy_loop(url: str, query: str, filename: str) -> None:
    scheme, _, rest = url.partition(":")
    engine = sa.create_engine(f"{DRIVERS.get(scheme, scheme)}:{rest}")
    with engine.connect() as connection, open(filename, "w", newline="") as file:
        result = connection.execution_options(yield_per=10_000).exec_driver_sql(query)
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(result.keys())
        for rows in result.partitions():
            writer.writerows(rows)
