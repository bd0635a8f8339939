"""The Trebuchet: the one way to start a job."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from donkey.config.keys import Keys
from donkey.core.errors import ConfigError, DonkeyError, describe
from donkey.core.report import Report
from donkey.core.secrets import scrub
from donkey.core.startup import collector_paused, roomy
from donkey.jobs.job import UnitOfWork
from donkey.launch.assembly import Assembly
from donkey.launch.slots import SLOTS
from donkey.launch.specification import Specification


@dataclass(frozen=True)
class Trebuchet:
    on_start: Callable[[UnitOfWork], None] | None = None
    """Shown the state of each job as it starts, so that it can follow the counts."""

    @roomy
    def launch(
        self,
        specification: Specification | type[Specification],
        *,
        dry_run: bool = False,
        **slots: Any,
    ) -> Report:
        """Run a job. It prints nothing, and raises a `DonkeyError` if the job fails.

        `slurper`, `gargler`, `spitter` or `dna` replaces that slot of the Wirer for this launch.
        """
        started = time.perf_counter()
        if unknown := [slot for slot in slots if slot not in SLOTS]:
            raise ConfigError(f"there is no slot {unknown[0]}", f"They are {', '.join(SLOTS)}.")
        if isinstance(specification, type) and issubclass(specification, Specification):
            specification = specification()
        if not isinstance(specification, Specification):
            raise ConfigError(
                "launch takes a Specification",
                'For a job file or a mapping of keys: launch(Specification("job.properties"))',
            )
        keys = specification.keys()
        with donkey_errors(keys):
            with collector_paused():
                dna = Assembly(specification.wirer, slots, dry_run, self.on_start).dna(keys)
            report = dna.run(keys)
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
        scrub(error, keys.secrets())
        raise
