"""Workbooks in and out with openpyxl, in its streaming modes."""

import csv

import openpyxl


def to_csv(source: str, target: str) -> None:
    sheet = openpyxl.load_workbook(source, read_only=True, data_only=True).active
    rows = sheet.iter_rows(values_only=True)
    with open(target, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header := next(rows))
        writer.writerows(row + (None,) * (len(header) - len(row)) for row in rows)


def from_csv(source: str, target: str) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    with open(source, newline="", encoding="utf-8") as file:
        for row in csv.reader(file):
            sheet.append([cell or None for cell in row])
    book.save(target)
