"""`donkey config`."""

import os
from pathlib import Path

import click

from donkey.cli.messages import explaining_errors, quiet_option
from donkey.cli.steps import JOB_FILE
from donkey.core.errors import ConfigError, DonkeyError
from donkey.core.paths import display

JOB = """\
# The job file of `donkey transform`, `donkey filter` and `donkey cache`.
# It runs as it stands on any CSV file. The examples are for one with ID, NAME and AMOUNT.

# Reading. The delimiter is found, unless you state it.
#input.delimiter=,
#input.max_rows=100

# donkey transform SOURCE [DIR]
# The fields follow the source's columns, in the order stated. Remove map.others for only them.
map.others=keep
#output.delimiter=,
# From a column:
#map.from.customer=NAME
# A constant:
#map.static.version=10
# A SQL expression:
#map.sql.doubled=AMOUNT * 2
# A function of rules.py:
map.call.filled_cells=rules:filled_cells

# donkey filter SOURCE [DIR]
# State one of these. A function of rules.py:
filter.call=rules:has_a_value
# A SQL expression:
#filter.where=AMOUNT > 100
# Rows whose value in this column is a key in the cache:
#filter.cached=ID

# donkey cache SOURCE [DIR]
# Each entry has a name of your choice, a key and a value.
#cache.dirname=__donkeycache
# One key for all rows, and a value from a function:
cache.count.static_key=rows
cache.count.value_call=rules:count
# A key and a value from columns:
#cache.names.key=ID
#cache.names.value=NAME
# A key from a function:
#cache.totals.key_call=rules:total_key
#cache.totals.value_call=rules:total
"""

RULES = '''\
"""The functions that donkey.properties names. Each takes (row) or (row, cache).

A cell is text until input.type.COLUMN gives it a type. An empty cell is None.
"""

from decimal import Decimal


def filled_cells(row):
    return sum(value is not None for value in row.values())


def has_a_value(row):
    return filled_cells(row) > 0


def count(row, cache):
    return cache.get("rows", 0) + 1


def total_key(row):
    return f"total of {row['NAME']}"


def total(row, cache):
    return cache.get(total_key(row), 0) + Decimal(row["AMOUNT"] or 0)
'''


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default=Path())
@quiet_option
def config(folder: Path, quiet: bool) -> None:
    """Write a starter job file for transform, filter and cache.

    It writes donkey.properties and rules.py in DIR (default: here), and overwrites nothing.

    \b
    Example:
      donkey config
      donkey transform people.csv out
    """
    files = {folder / JOB_FILE: JOB, folder / "rules.py": RULES}
    with explaining_errors():
        if there := next(filter(os.path.lexists, files), None):
            raise ConfigError(
                f"{display(there)} is already there", "Name another folder. Nothing was written."
            )
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for path, text in files.items():
                with path.open("x", encoding="utf-8") as file:
                    file.write(text)
        except OSError as error:
            raise DonkeyError(f"{error.filename} can't be written: {error.strerror}") from error
    if not quiet:
        click.echo(f"wrote {' and '.join(map(display, files))}", err=True)
