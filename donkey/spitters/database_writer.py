"""Sending batches to a database, and the search for the rows that it refuses."""

from abc import abstractmethod

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.errors import on_one_line
from donkey.core.roles import EncodingWriter
from donkey.rejects import Rejects
from donkey.sql.connection import Cause
from donkey.sql.transaction import Transaction

# So few rows are tried one by one, which is quicker than halving where many are bad.
FEW_ROWS = 4
PARENT_MAY_COME = Fault("its parent row has not been read yet")
"""Ends the search: this row and all after it are yet to be sent."""


class DatabaseWriter(EncodingWriter):
    """Sends each batch inside a savepoint, and halves one that is refused to find its bad rows."""

    def __init__(
        self, transaction: Transaction, rejects: Rejects, target: str | None, key: str = ""
    ) -> None:
        """`target` is None for one that sends through other Writers, which name theirs."""
        self.transaction, self.rejects = transaction, rejects
        self.connection = transaction.connection
        self.loader = transaction.loader
        self._key = key
        if target:
            transaction.add_target(target)

    @abstractmethod
    def send(self, rows: pl.DataFrame) -> None:
        """Send encoded rows, or raise the driver's error."""

    def check(self, rows: pl.DataFrame) -> Fault | None:
        """Why one of the encoded rows must not be sent, though the database would take it."""
        return None

    def explain(self, rows: pl.DataFrame, error: Exception) -> Fault | None:
        """Why the database refused the rows, where its own words would not do."""
        return None

    def put(self, encoded: Batch) -> None:
        self.transaction.start()
        if self.transaction.live:
            with self.connection.translate_errors(self._key):
                encoded.reject(self.find_refused_rows(encoded.rows))

    def prepare(self) -> None:
        self.transaction.start()

    def commit(self) -> None:
        """The transaction has committed by now."""

    def abort(self) -> None:
        self.transaction.abort()

    def find_refused_rows(self, rows: pl.DataFrame) -> dict[int, Fault]:
        faults: dict[int, Fault] = {}
        tolerated = self.rejects.tolerated
        waiting = [(0, rows.height)]
        while waiting and len(faults) <= tolerated:
            start, length = waiting.pop()
            some = rows if length == rows.height else rows.slice(start, length)
            if (fault := self._attempt(some)) is None:
                continue
            if fault is PARENT_MAY_COME:
                return faults | {start: fault}
            if length == 1:
                faults[start] = fault
            elif length <= FEW_ROWS:
                waiting += [(at, 1) for at in reversed(range(start, start + length))]
            else:
                half = length // 2
                waiting += [(start + half, length - half), (start, half)]
        return faults

    def _attempt(self, rows: pl.DataFrame) -> Fault | None:
        try:
            with self.connection.savepoint():
                if fault := self.check(rows):
                    return fault
                self.send(rows)
        except self.connection.errors as error:
            cause, words = self.connection.diagnose(error)
            if cause is not Cause.ROWS:
                raise
            reason = f"the database refused it: {on_one_line(words)}"
            return self.explain(rows, error) or Fault(reason, cause=error)
        return None
