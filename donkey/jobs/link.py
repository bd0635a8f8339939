"""The role of a link in the Job's Dna."""

import logging
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol, TypeVar

from donkey.config.keys import Keys
from donkey.core.report import Report
from donkey.core.services import Service

if TYPE_CHECKING:
    from donkey.jobs.job import Job

S = TypeVar("S", bound=Service)

log = logging.getLogger("donkey")
log.addHandler(logging.NullHandler())


class Link(Protocol):
    """Takes a `delegate`, which it runs as often as it likes, with whatever keys it likes."""

    def run(self, keys: Keys) -> Report: ...

    def sample(self, keys: Keys) -> Keys | None:
        """Such keys as it would hand on, so that the job can be checked before anything starts.

        None leaves that to the link, which calls `Jobs.check`.
        """
        return keys


class Jobs(Service, ABC):
    """For a link that wants several runs of its delegate to be all or nothing."""

    @abstractmethod
    def one_commit(self, keys: Keys) -> AbstractContextManager[Report]:
        """Jobs that run inside share their services, and are committed together at the end.

        Each returns its own counts. The Report that this yields has the totals.
        """

    @abstractmethod
    def service(self, kind: type[S]) -> S:
        """Inside `one_commit`, the service that its Jobs share. Outside, a new one."""

    @abstractmethod
    def check(self, keys: Keys) -> "Job":
        """Inside `one_commit`, build the Job that these keys will run, or refuse them."""

    @abstractmethod
    def refuse_unread_keys(self) -> None:
        """Refuse the `optional` keys that none of the checked Jobs has read."""
