"""The `donkey` command. Nothing heavy is imported until a command runs."""

import os
import sys

import click

from donkey import __version__
from donkey.cli.cache import cache
from donkey.cli.commands import Commands
from donkey.cli.compare import compare
from donkey.cli.config import config
from donkey.cli.copy import copy
from donkey.cli.filter import filter_
from donkey.cli.guess import guess
from donkey.cli.import_ import import_
from donkey.cli.parts import parts
from donkey.cli.preview import preview
from donkey.cli.run import run
from donkey.cli.transform import transform

COMMANDS = [copy, compare, preview, guess, run, parts, import_, config, transform, filter_, cache]


@click.group(
    cls=Commands, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="donkey %(version)s")
def donkey() -> None:
    """Move data between files and databases, exactly and all or nothing.

    \b
    Start with copy, which needs no set-up:
      donkey copy export.csv shop.db
      donkey copy shop.db shop.xlsx

    \b
    To save a job, edit it and run it again, use a job file:
      donkey guess export.csv --to shop.db > job.properties
      donkey run job.properties

    For a command's options, type: donkey COMMAND --help
    """


def _report_unraisable(failure: "sys.UnraisableHookArgs") -> None:
    """PyMySQL's finalizers raise after a lost connection, which has been reported by then."""
    if not getattr(failure.object, "__module__", "").startswith("pymysql."):
        sys.__unraisablehook__(failure)


def main() -> None:
    # NumPy would start a thread per core for linear algebra, which Donkey never does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.unraisablehook = _report_unraisable
    donkey(prog_name="donkey")
