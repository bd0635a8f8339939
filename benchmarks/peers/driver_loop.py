"""A statement for each row of a CSV file: the driver's own `executemany`, in one transaction."""

import csv
from operator import itemgetter
from typing import Any
from urllib.parse import parse_qsl, urlsplit


def run(url: str, sql: str, filename: str, *names: str) -> None:
    connection = _connect(url)
    with open(filename, newline="") as file:
        rows = csv.reader(file)
        wanted = itemgetter(*map(next(rows).index, names))
        connection.cursor().executemany(sql, map(wanted, rows))
    connection.commit()


def _connect(url: str) -> Any:
    parts = urlsplit(url)
    if parts.scheme == "sqlite":
        import sqlite3

        return sqlite3.connect(parts.path[1:])
    if parts.scheme == "postgresql":
        import psycopg

        return psycopg.connect(url)
    import pymysql

    options = dict(parse_qsl(parts.query))
    return pymysql.connect(user=parts.username, database=parts.path[1:], **options)
