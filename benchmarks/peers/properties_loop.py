"""A properties file to CSV by javaproperties, in flat memory."""

import csv

import javaproperties


def to_csv(source: str, target: str) -> None:
    with (
        open(source, encoding="utf-8") as file,
        open(target, "w", newline="", encoding="utf-8") as out,
    ):
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(["KEY", "VALUE"])
        entries = (e for e in javaproperties.parse(file) if isinstance(e, javaproperties.KeyValue))
        writer.writerows((entry.key, entry.value) for entry in entries)
