"""The Trebuchet: the one way to start a job."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from donkey.config.keys import Keys
from donkey.core.errors import CommitError, ConfigError, DonkeyError, describe
from donkey.core.report import Report
from donkey.core.secrets import scrub_error
from donkey.jobs.job import UnitOfWork
from donkey.launch.assembly import Assembly
from donkey.launch.specification import Specification


@dataclass(frozen=True)
class Trebuchet:
    on_start: Callable[[UnitOfWork], None] | None = None
    """Shown the services of each commit as its work starts, so that it can follow the counts."""

    def launch(
        self,
        specification: Specification | type[Specification],
        *,
        dry_run: bool = False,
        **slots: Any,
    ) -> Report:
        """Run a job. It prints nothing, and raises a `DonkeyError` if the job fails.

        `slurper`, `gargler`, `spitter`, `dna`, `input_db`, `output_db`, or the name of any other
        provider of the Wirer, replaces it for this launch.
        """
        started = time.perf_counter()
        _refuse_forked_process()
        if isinstance(specification, type) and issubclass(specification, Specification):
            specification = specification()
        if not isinstance(specification, Specification):
            raise ConfigError(
                "launch takes a Specification",
                'For a job file or a mapping of keys: launch(Specification("job.properties"))',
            )
        keys = specification.keys()
        assembly = Assembly(specification.wirer, slots, dry_run=dry_run, on_start=self.on_start)
        try:
            with donkey_errors(keys), _closing(assembly):
                keys = assembly.open(keys)
                with donkey_errors(keys):  # They now hold the passwords of the database slots.
                    report = assembly.dna(keys).run(keys)
        finally:
            assembly.stop.deliver_interrupt()
        if not isinstance(report, Report):
            raise DonkeyError("the job has run, but a link of its dna did not return the Report")
        report.seconds = time.perf_counter() - started
        return report


@contextmanager
def donkey_errors(keys: Keys) -> Iterator[None]:
    """Let nothing out but a `DonkeyError`, and no password in it."""
    try:
        try:
            yield
        except DonkeyError:
            raise
        except Exception as error:
            raise DonkeyError(describe(error)) from error
    except DonkeyError as error:
        scrub_error(error, keys.secrets())
        raise


@contextmanager
def _closing(assembly: Assembly) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(Exception):  # It would hide why the job failed.
            assembly.close()
        raise
    try:
        assembly.close()
    except Exception as error:
        raise CommitError(
            f"the job is done, but a Resource failed to shut down: {describe(error)}"
        ) from error


@cache
def _first_process_to_launch() -> int:
    return os.getpid()


def _refuse_forked_process() -> None:
    """Polars' threads don't survive a fork, and a child would wait for them for ever."""
    if _first_process_to_launch() != os.getpid():
        raise ConfigError(
            "a job can't be launched in a process that was forked after a launch",
            'Start it with spawn: multiprocessing.get_context("spawn")',
        )
