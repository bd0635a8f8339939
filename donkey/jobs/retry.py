"""Running again after a transient error."""

from dataclasses import dataclass

import tenacity

from donkey.config.keys import Keys
from donkey.core.errors import ConfigError, PassingError
from donkey.core.report import Report
from donkey.core.secrets import scrub_text
from donkey.core.services import injected
from donkey.jobs.link import Link, log
from donkey.jobs.signals import Stop

LONGEST_WAIT_SECONDS = 300


@dataclass(frozen=True, kw_only=True)
class Retry(Link):
    """Runs the job again after a transient error, such as a lost connection or a deadlock.

    Never for bad data, and never once a commit may have gone through or stdin has been read.
    """

    attempts: int = 3
    """How many times the job is run at most, the first included."""
    wait: float = 1.0
    """Seconds before the second attempt. Each further wait is twice as long, up to 5 minutes."""
    stop: Stop = injected(Stop)
    delegate: Link

    def __post_init__(self) -> None:
        if self.attempts < 1 or not self.wait >= 0:
            raise ConfigError("retry.attempts must be 1 or more, and retry.wait 0 or more")

    def run(self, keys: Keys) -> Report:
        def announce(attempt: tenacity.RetryCallState) -> None:
            fault = attempt.outcome.exception() if attempt.outcome else None
            log.warning(
                "attempt %d of %d failed, trying again in %g s: %s",
                attempt.attempt_number,
                self.attempts,
                attempt.upcoming_sleep,
                scrub_text(str(fault).splitlines()[0], keys.secrets()),
            )

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_transient),
            stop=tenacity.stop_after_attempt(self.attempts)
            | tenacity.stop_when_event_set(self.stop),
            wait=tenacity.wait_exponential(self.wait, max=max(self.wait, LONGEST_WAIT_SECONDS)),
            sleep=tenacity.sleep_using_event(self.stop),
            before_sleep=announce,
            reraise=True,
        )
        return retrying(self.delegate.run, keys)


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, PassingError) and error.repeatable
