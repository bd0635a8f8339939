"""Users' functions, and the csv.DictReader loops that run them without Donkey."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Shout:
    def transform(self, row: Any) -> Any:
        return {**row, "NAME": row["NAME"].upper()}


def initials(row: Any) -> str:
    return "".join(word[0] for word in row["NAME"].split())


def initials_of_value() -> Callable[..., str]:
    """`initials`, as a schema's transform."""
    return lambda name, record, schema, variables: "".join(word[0] for word in name.split())


def is_well_paid(row: Any) -> bool:
    return float(row["SALARY"]) > 70_000


def transform(source: str, target: str) -> None:
    with _opened(source, target) as (rows, writer):
        writer.writerows(map(Shout().transform, rows))


def keep(source: str, target: str) -> None:
    with _opened(source, target) as (rows, writer):
        writer.writerows(filter(is_well_paid, rows))


def remake(source: str, target: str) -> None:
    with _opened(source, target, ["ID", "INITIALS"]) as (rows, writer):
        writer.writer.writerows((row["ID"], initials(row)) for row in rows)


@contextmanager
def _opened(source: str, target: str, names: list[str] | None = None) -> Iterator[tuple[Any, Any]]:
    with (
        open(source, newline="", encoding="utf-8") as read,
        open(target, "w", newline="", encoding="utf-8") as written,
    ):
        rows = csv.DictReader(read)
        writer = csv.DictWriter(written, names or rows.fieldnames or (), lineterminator="\n")
        writer.writeheader()
        yield rows, writer
