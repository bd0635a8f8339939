"""What a command tells the user on stderr, and its exit status."""

import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from donkey.core.errors import ConfigError, DonkeyError
from donkey.core.secrets import scrub_error

Command = TypeVar("Command", bound=Callable[..., Any])

FAILED = 1
WRONG_CALL = 2
INTERRUPTED = 130
BROKEN_PIPE = 141


class ReaderLeftError(DonkeyError):
    """Whoever read stdout wants no more, as `head` does. That needs no message."""


verbose_option = click.option(
    "-v", "--verbose", is_flag=True, help="Add the traceback to an error."
)
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print nothing but errors.")


def verbosity_options(command: Command) -> Command:
    return verbose_option(quiet_option(command))


def print_job_file(text: str, warnings: Iterable[str], *, quiet: bool) -> None:
    # As bytes, since a job file is UTF-8 whatever the terminal's encoding.
    click.echo(text.encode(), nl=False)
    for warning in () if quiet else warnings:
        click.echo(warning, err=True)


def show_log(*, quiet: bool, with_times: bool) -> None:
    handler = logging.StreamHandler()
    layout = "%(asctime)s %(message)s" if with_times else "%(message)s"
    handler.setFormatter(logging.Formatter(layout, "%Y-%m-%d %H:%M:%S"))
    log = logging.getLogger("donkey")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.ERROR if quiet else logging.INFO)


@contextmanager
def explaining_errors(verbose: bool = False, failed: int = FAILED) -> Iterator[None]:
    """Turn a failure into a few lines and an exit status."""
    try:
        yield
    except ReaderLeftError:
        # Python flushes stdout as it exits, and would complain of the pipe again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE)
    except DonkeyError as error:
        scrub_error(error, ())  # A wrong call is echoed before any key has been read.
        if verbose:
            traceback.print_exception(error)
        click.echo(f"{click.style('error:', fg='red', bold=True)} {error}", err=True)
        sys.exit(WRONG_CALL if isinstance(error, ConfigError) else failed)
    except KeyboardInterrupt:
        # All is undone by now. A second Ctrl-C would only break into Python's own shutdown.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: os._exit(INTERRUPTED))
        click.echo("interrupted: anything not yet committed was rolled back", err=True)
        sys.exit(INTERRUPTED)
