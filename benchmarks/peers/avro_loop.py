"""A plain loop over fastavro, written for its one schema."""

import csv
import json
import math
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import fastavro


def nested(source: str, schema: str, target: str) -> None:
    def record(row: dict[str, str]) -> dict:
        if int(row["DEPARTMENT"]) % 2:
            place = {"city": row["CITY"], "floor": int(row["DEPARTMENT"])}
        else:
            place = {"contact": row["EMAIL"]}
        return {**_employee(row), "name": row["NAME"].upper(), "place": place}

    _write(source, schema, target, record)


def upper() -> Callable[..., str]:
    """A user's function, for Donkey's side of the race."""
    return lambda value, record, schema, variables: value.upper()


def by_department() -> Callable[..., str]:
    """A user's selector, for Donkey's side of the race."""
    return lambda key, record, variables: "Office" if int(record["DEPARTMENT",]) % 2 else "Remote"


def _employee(row: dict[str, str]) -> dict:
    return {
        "id": int(row["ID"]),
        "name": row["NAME"],
        "email": row["EMAIL"] or None,
        "in_leeds": row["CITY"] == "Leeds",
        "hired": str(datetime.fromisoformat(row["HIRED"])),
        "salary": float(row["SALARY"]),
        "department": math.floor(float(row["DEPARTMENT"])),
        "note": row["NOTE"] or None,
    }


def _write(source: str, schema: str, target: str, record: Callable[[dict], dict]) -> None:
    parsed = fastavro.parse_schema(json.loads(Path(schema).read_text()))
    with open(source, newline="", encoding="utf-8") as file, open(target, "wb") as out:
        fastavro.writer(out, parsed, map(record, csv.DictReader(file)))
