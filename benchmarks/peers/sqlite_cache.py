"""A cache as a row-by-row sqlite3 loop, in one transaction."""

import csv
import sqlite3
from contextlib import closing


def build(source: str, database: str, key: str, value: str) -> None:
    with (
        closing(sqlite3.connect(database)) as db,
        db,
        open(source, encoding="utf-8", newline="") as file,
    ):
        db.execute("create table cache (key text primary key, value text) without rowid")
        rows = csv.reader(file)
        header = next(rows)
        key_at, value_at = header.index(key), header.index(value)
        for row in rows:
            db.execute("insert or replace into cache values (?, ?)", (row[key_at], row[value_at]))


def keep(source: str, database: str, key: str, target: str) -> None:
    with (
        closing(sqlite3.connect(database)) as db,
        open(source, encoding="utf-8", newline="") as file,
        open(target, "w", encoding="utf-8", newline="") as out,
    ):
        rows, writer = csv.reader(file), csv.writer(out, lineterminator="\n")
        writer.writerow(header := next(rows))
        key_at = header.index(key)
        db.execute("begin")
        for row in rows:
            if db.execute("select 1 from cache where key = ?", (row[key_at],)).fetchone():
                writer.writerow(row)
