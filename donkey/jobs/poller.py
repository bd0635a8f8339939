"""Running again and again."""

from dataclasses import dataclass

from donkey.config.keys import Keys
from donkey.core.errors import ConfigError, DonkeyError, for_a_log
from donkey.core.fields import DryRun
from donkey.core.report import Report
from donkey.core.secrets import scrub_text
from donkey.core.services import injected
from donkey.jobs.link import Link, log
from donkey.jobs.signals import Stop
from donkey.rejects import keeping_rejects


@dataclass(frozen=True, kw_only=True)
class Poller(Link):
    """Repeats the job until SIGTERM. Only a mistake in the job file stops it sooner."""

    interval: float
    """The seconds to wait between runs. Without it, a watched folder is checked once."""
    dry_run: DryRun = False
    stop: Stop = injected(Stop)
    delegate: Link

    def __post_init__(self) -> None:
        if not 0 < self.interval < float("inf"):
            raise ConfigError("watch.interval must be more than 0 seconds")

    def run(self, keys: Keys) -> Report:
        if self.dry_run:
            return self.delegate.run(keys)
        total, keys = Report(), keeping_rejects(keys)
        with self.stop.catching_sigterm():
            while not self.stop.is_set():
                try:
                    total.include_run(self.delegate.run(keys))
                except ConfigError:
                    raise
                except DonkeyError as error:
                    total.include_run(error.report or Report())
                    log.error("%s", for_a_log(scrub_text(str(error), keys.secrets())))
                self.stop.wait(self.interval)
        return total
