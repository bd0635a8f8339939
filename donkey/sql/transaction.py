"""The one transaction that a run has on a database, and the search for the rows it refuses."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import polars as pl

from donkey.core.batch import Batch, Fault
from donkey.core.commit import Commit, Turn
from donkey.core.errors import CommitError, PassingError, on_one_line
from donkey.core.report import Report
from donkey.core.roles import EncodingWriter
from donkey.rejects import Rejects
from donkey.sql.address import Address
from donkey.sql.bulk.loader import loader_for
from donkey.sql.connection import Cause, Connection, connect
from donkey.sql.statements import checked_statements

# So few rows are tried one by one, which is quicker than halving where many are bad.
FEW_ROWS = 4


class Transaction:
    """A dry run rolls it back, and sends it nothing once a rollback might leave a trace."""

    def __init__(self, address: Address, commit: Commit, report: Report) -> None:
        self.connection = connect(address, "rehearse" if commit.dry_run else "write")
        self.loader = loader_for(self.connection)
        self._openings: list[Callable[[], None]] = []
        self.clearings: list[Callable[[], None]] = []
        self._commit, self._report = commit, report
        self.dry_run = commit.dry_run
        self._ended = False
        self.is_unused = True
        self.live = True
        """Whether rows and statements are sent."""
        commit.cleanup.callback(self.abort)

    def add_target(self, name: str) -> None:
        self.is_unused = False
        self._commit.targets.append(name)
        self._commit.enlist(Turn.DATABASE, name, self)

    def stop_rehearsing(self) -> None:
        """Call it where a rollback would not undo all of what is to come."""
        if self.dry_run:
            self.live = False
            self._report.note("the database's own checks were not tried")

    def will_run(self, statements: Sequence[str], key: str) -> None:
        """Announce a user's statements, which may do anything."""
        with self.connection.translate_errors(key):
            for statement in statements:
                self.loader.check_statement(statement, key)
        if statements and not self.loader.undoes_everything:
            self.stop_rehearsing()

    def surround(self, before: str | None, after: str | None, prefix: str) -> Callable[[], None]:
        """Run the statements of `before`, and give what runs those of `after`.

        Where making a table would commit them, the first wait until all tables are made.
        """
        opening = self._step(before, f"{prefix}.before")
        closing = self._step(after, f"{prefix}.after")
        if self.connection.dialect.transactional_ddl:
            opening()
        else:
            self._openings.append(opening)
        return closing

    def _step(self, sql: str | None, key: str) -> Callable[[], None]:
        statements = checked_statements(sql or "", key, self.connection.dialect)
        self.will_run(statements, key)

        def step() -> None:
            with self.connection.translate_errors(key):
                for statement in statements if self.live else ():
                    self.connection.execute(statement)
                    self.connection.catalog.forget()

        return step

    def start(self) -> None:
        """Before the first row, once every Spitter is open. A later table is emptied first."""
        waiting = [*self._openings, *reversed(self.clearings)]
        self._openings, self.clearings = [], []
        for step in waiting:
            step()

    def prepare(self) -> None:
        if self.live:
            with self.connection.translate_errors():
                self.loader.check_deferred()

    def commit(self) -> None:
        if self._ended:
            return
        try:
            with self.connection.translate_errors("commit"):
                self.connection.commit()
        except PassingError as error:
            if self.connection.diagnose(error.__cause__ or error)[0] is not Cause.CONNECTION:
                raise
            self._end()
            raise CommitError(
                *error.args, "The commit may have gone through: look before you run this again."
            ) from error
        self._end()

    def abort(self) -> None:
        if not self._ended:
            self._end()
            self.loader.drop_new_tables()

    def _end(self) -> None:
        self._ended = True
        self.connection.close()


class DatabaseWriter(EncodingWriter):
    """Sends each batch inside a savepoint, and halves one that is refused to find its bad rows."""

    def __init__(
        self, transaction: Transaction, rejects: Rejects, target: str, key: str = ""
    ) -> None:
        self.transaction, self._rejects, self.target = transaction, rejects, target
        self.connection: Connection = transaction.connection
        self.loader = transaction.loader
        self._key = key
        transaction.add_target(target)

    @abstractmethod
    def send(self, rows: pl.DataFrame) -> None:
        """Send encoded rows, or raise the driver's error."""

    def check(self, rows: pl.DataFrame) -> Fault | None:
        """Why one of the encoded rows must not be sent, though the database would take it."""
        return None

    def put(self, encoded: Batch) -> None:
        self.transaction.start()
        if self.transaction.live:
            with self.connection.translate_errors(self._key):
                encoded.reject(self._find_refused_rows(encoded.rows))

    def prepare(self) -> None:
        self.transaction.start()

    def commit(self) -> None:
        """The transaction has committed by now."""

    def abort(self) -> None:
        self.transaction.abort()

    def _find_refused_rows(self, rows: pl.DataFrame) -> dict[int, Fault]:
        faults: dict[int, Fault] = {}
        tolerated = self._rejects.tolerated
        waiting = [(0, rows.height)]
        while waiting and len(faults) <= tolerated:
            start, length = waiting.pop()
            some = rows if length == rows.height else rows.slice(start, length)
            if (fault := self._attempt(some)) is None:
                continue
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
            return Fault(f"the database refused it: {on_one_line(words)}", cause=error)
        return None
