"""The role of a link in the Job's Dna."""

import logging
from typing import Protocol

from donkey.config.keys import Keys
from donkey.core.report import Report

log = logging.getLogger("donkey")
log.addHandler(logging.NullHandler())


class Link(Protocol):
    """Has a field `delegate`, which it runs as often as it likes, with whatever keys it likes.

    A link that supplies keys which the job needs also gives `sample(keys)`: such keys as it would
    hand on, so that the job can be checked before anything starts.
    """

    def run(self, keys: Keys) -> Report: ...
