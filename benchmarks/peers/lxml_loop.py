"""XML to CSV by `lxml.iterparse`, in flat memory."""

import csv
from collections.abc import Callable

from lxml import etree

EMPLOYEE = ["ID", "NAME", "EMAIL", "CITY", "HIRED", "SALARY", "DEPARTMENT", "NOTE"]


def flat(source: str, target: str) -> None:
    def row(record: etree._Element) -> list[str | None]:
        values = {child.tag: child.text for child in record}
        return [values.get(name) for name in EMPLOYEE]

    _convert(source, target, EMPLOYEE, row)


def nested(source: str, target: str) -> None:
    def row(record: etree._Element) -> list[str | None]:
        name, contact, pay, *skills = record
        email, city = contact
        own = [record.get("id"), record.get("hired"), name.text, email.text, city.text]
        return [*own, pay.text, pay.get("currency"), "|".join(skill.text for skill in skills)]

    names = ["id", "hired", "name", "email", "city", "pay", "currency", "skills"]
    _convert(source, target, names, row)


def _convert(source: str, target: str, names: list[str], row: Callable[..., list]) -> None:
    with open(target, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(names)
        for _, record in etree.iterparse(source, tag="employee"):
            writer.writerow(row(record))
            record.clear()
            while record.getprevious() is not None:
                del record.getparent()[0]
