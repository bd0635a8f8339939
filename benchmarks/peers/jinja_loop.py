"""A plain Jinja2 loop over a CSV file."""

import csv

import jinja2


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'" if text else "null"


def run(source: str, target: str, text: str) -> None:
    environment = jinja2.Environment()
    environment.filters["q"] = quoted
    template = environment.from_string(text)
    with (
        open(source, newline="", encoding="utf-8") as rows,
        open(target, "w", encoding="utf-8") as out,
    ):
        for row in csv.DictReader(rows):
            out.write(template.render(row) + "\n")
