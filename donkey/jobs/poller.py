"""Running again and again."""

from dataclasses import dataclass, field

from donkey.config.keys import Keys
from donkey.core.errors import ConfigError, DonkeyError, for_a_log
from donkey.core.report import Report
from donkey.core.run import Run
from donkey.core.secrets import scrubbed
from donkey.jobs.link import Link, log
from donkey.jobs.signals import stop_requested, stoppable


@dataclass(frozen=True, kw_only=True)
class Poller:
    """Runs its delegate until SIGTERM. Only a wrong job file stops it."""

    interval: float
    """Keep polling, with this many seconds between sweeps. Without it, there is one sweep."""
    state: Run = field(default_factory=Run, repr=False)
    delegate: Link

    def __post_init__(self) -> None:
        if not 0 < self.interval < float("inf"):
            raise ConfigError("watch.interval must be more than 0 seconds")

    def run(self, keys: Keys) -> Report:
        if self.state.dry_run:
            return self.delegate.run(keys)
        total = Report()
        with stoppable():
            while not stop_requested.is_set():
                try:
                    total.include(self.delegate.run(keys))
                except ConfigError:
                    raise
                except DonkeyError as error:
                    total.include(error.report or Report())
                    log.error("%s", for_a_log(scrubbed(str(error), keys.secrets())))
                stop_requested.wait(self.interval)
        return total
